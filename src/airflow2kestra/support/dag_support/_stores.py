"""The fsspec driver for a scheme, with a connection's credentials. A script has only the hooks of its own stores."""

from __future__ import annotations

from typing import Any


def _s3(conn_id: str | None) -> Any:
    from s3fs import S3FileSystem

    from .providers.aws.base import AwsBaseHook

    hook = AwsBaseHook(conn_id, client_type="s3")
    session = hook.get_session()
    found = session.get_credentials()
    keys = dict(zip(("key", "secret", "token"), found.get_frozen_credentials())) if found else {"anon": True}
    place = {"region_name": session.region_name, "endpoint_url": hook._endpoint("s3")}
    return S3FileSystem(**keys, client_kwargs=place, config_kwargs=hook._settings.get("config_kwargs"))


def _gcs(conn_id: str | None) -> Any:
    from gcsfs import GCSFileSystem

    from .providers.google.base import GoogleBaseHook

    if conn_id is None:
        return GCSFileSystem()
    hook = GoogleBaseHook(conn_id)
    return GCSFileSystem(project=hook.project_id, token=hook.get_credentials())


def _local(conn_id: str | None) -> Any:
    from fsspec.implementations.local import LocalFileSystem

    return LocalFileSystem()


def file_system(scheme: str, conn_id: str | None) -> Any:
    drivers = {"file": _local, "s3": _s3, "s3a": _s3, "gs": _gcs, "gcs": _gcs}
    if scheme not in drivers:
        raise ValueError(f"A migrated ObjectStoragePath has no driver for {scheme}://")
    return drivers[scheme](conn_id)
