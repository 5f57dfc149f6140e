"""An HTTP answer into S3."""

from __future__ import annotations

from typing import Any

from .._declare import declared
from ..http.hook import HttpHook
from .base import aws_template_fields
from .s3_operators import _S3Task


@declared
class HttpToS3Operator(_S3Task):
    template_fields = aws_template_fields("http_conn_id", "endpoint", "data", "headers", "s3_bucket", "s3_key")
    requires = HttpHook.requires

    s3_key: str
    endpoint: str | None = None
    method: str = "GET"
    data: Any = None
    headers: dict[str, str] | None = None
    extra_options: dict[str, Any] | None = None
    http_conn_id: str = "http_default"
    log_response: bool = False
    auth_type: Any = None
    s3_bucket: str | None = None
    replace: bool = False
    encrypt: bool = False
    acl_policy: str | None = None

    def execute(self, context: Any) -> None:
        http = HttpHook(self.method, self.http_conn_id, self.auth_type)
        answer = http.run(self.endpoint, self.data, self.headers, self.extra_options)
        if self.log_response:
            self.log.info("%s", answer.text)
        self.hook.load_bytes(answer.content, self.s3_key, self.s3_bucket, self.replace, self.encrypt, self.acl_policy)
