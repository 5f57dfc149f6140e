"""One file from an SFTP server to S3, or back."""

from __future__ import annotations

from tempfile import NamedTemporaryFile
from typing import Any
from urllib.parse import urlsplit

from .._declare import declared
from ..ssh.sftp import SFTPHook
from .base import aws_template_fields
from .s3 import S3Hook
from .s3_operators import _S3Task


@declared
class _SftpTransfer(_S3Task):
    template_fields = aws_template_fields("s3_key", "sftp_path", "s3_bucket", "sftp_conn_id")
    requires = SFTPHook.requires

    s3_bucket: str
    s3_key: str
    sftp_path: str
    sftp_conn_id: str = "ssh_default"
    sftp_remote_host: str = ""
    s3_conn_id: str | None = None
    fail_on_file_not_exist: bool = True

    def _move(self, sftp: Any, s3: S3Hook, key: str, local: str) -> bool:
        """False if there is no such file."""
        raise NotImplementedError

    def execute(self, context: Any) -> None:
        s3, key = S3Hook(self.s3_conn_id) if self.s3_conn_id else self.hook, urlsplit(self.s3_key).path.lstrip("/")
        server = SFTPHook(self.sftp_conn_id, remote_host=self.sftp_remote_host)
        with server.get_managed_conn(), NamedTemporaryFile() as file:
            if not self._move(server, s3, key, file.name) and self.fail_on_file_not_exist:
                raise FileNotFoundError(f"There is no file to copy between {self.sftp_path} and {key}")


@declared
class SFTPToS3Operator(_SftpTransfer):
    use_temp_file: bool = True
    replace: bool = False
    encrypt: bool = False
    gzip: bool = False
    acl_policy: str | None = None

    def _move(self, sftp: Any, s3: S3Hook, key: str, local: str) -> bool:
        if not sftp.path_exists(self.sftp_path):
            return False
        if self.use_temp_file:
            sftp.retrieve_file(self.sftp_path, local)
            s3.load_file(local, key, self.s3_bucket, self.replace, self.encrypt, self.gzip, self.acl_policy)
        else:
            with sftp.get_conn().file(self.sftp_path, "rb") as stream:
                s3.load_file_obj(stream, key, self.s3_bucket, True, self.encrypt, self.acl_policy)
        return True


@declared
class S3ToSFTPOperator(_SftpTransfer):
    confirm: bool = True

    def _move(self, sftp: Any, s3: S3Hook, key: str, local: str) -> bool:
        if not s3.check_for_key(key, self.s3_bucket):
            return False
        s3.conn.download_file(self.s3_bucket, key, local)
        sftp.store_file(self.sftp_path, local, self.confirm)
        return True
