"""FTP and FTPS, on pyftpdlib."""

from io import BytesIO

import pytest

from tests import services
from tests.services import HOST, PASSWORD, USER


@pytest.fixture(params=["plain", "tls"])
def ftp(request, p, connect, tmp_path, monkeypatch):
    secure = request.param == "tls"
    with services.ftp(tmp_path, secure) as server:
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        connect("ftp_default", "ftp", host=HOST, port=server.port, login=USER, password=PASSWORD)
        server.hook = p.FTPSHook if secure else p.FTPHook
        server.operator = p.FTPSFileTransmitOperator if secure else p.FTPFileTransmitOperator
        server.sensor = p.FTPSSensor if secure else p.FTPSensor
        yield server


def test_hook(ftp):
    with ftp.hook() as hook:
        hook.create_directory("in")
        hook.store_file("in/é 1.bin", BytesIO(b"a\r\n\xff"))
        hook.rename("in/é 1.bin", "in/b.bin")
        hook.retrieve_file("in/b.bin", back := BytesIO())
        assert (back.getvalue(), hook.get_size("in/b.bin")) == (b"a\r\n\xff", 4)
        assert hook.list_directory("in") == ["b.bin"]
        assert hook.describe_directory("in")["b.bin"]["type"] == "file"
        hook.delete_file("in/b.bin")
        hook.delete_directory("in")
    assert list(ftp.root.iterdir()) == []


def test_operator_and_sensor(p, ftp, tmp_path):
    (tmp_path / "file").write_text("data")
    remote = {"remote_filepath": "/out/file", "create_intermediate_dirs": True}
    assert not p.poke(ftp.sensor, path="/out/file")
    assert p.execute(ftp.operator, local_filepath=str(tmp_path / "file"), **remote) == str(tmp_path / "file")
    assert p.poke(ftp.sensor, path="/out/file")
    p.execute(ftp.operator, local_filepath=str(tmp_path / "back/file"), operation="get", **remote)
    assert (tmp_path / "back/file").read_text() == "data"
