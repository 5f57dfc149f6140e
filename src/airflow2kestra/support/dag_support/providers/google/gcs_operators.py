"""Tasks on the buckets and objects of Cloud Storage."""

from __future__ import annotations

import posixpath
from contextlib import suppress
from functools import cached_property
from glob import glob
from pathlib import Path
from typing import Any

from ...sensors.base import BaseSensorOperator, PokeReturnValue
from .._declare import declared
from .base import GoogleCloudBaseOperator, _fields
from .gcs import GCSHook


@declared
class _StorageTask(GoogleCloudBaseOperator):
    requires = GCSHook.requires

    google_cloud_storage_conn_id: str | None = None

    @cached_property
    def hook(self) -> GCSHook:
        return GCSHook(**self._login(self.google_cloud_storage_conn_id))


@declared
class GCSCreateBucketOperator(_StorageTask):
    template_fields = _fields("bucket_name", "storage_class", "location", "project_id")

    bucket_name: str
    resource: dict[str, Any] | None = None
    storage_class: str = "MULTI_REGIONAL"
    location: str = "US"
    project_id: str | None = None
    labels: dict[str, str] | None = None

    def execute(self, context: Any) -> None:
        from google.api_core.exceptions import Conflict

        with suppress(Conflict):
            kind = (self.resource, self.storage_class, self.location)
            self.hook.create_bucket(self.bucket_name, *kind, self.project_id, self.labels)


@declared
class GCSDeleteBucketOperator(_StorageTask):
    template_fields = _fields("bucket_name", "user_project")

    bucket_name: str
    force: bool = True
    user_project: str | None = None

    def execute(self, context: Any) -> None:
        self.hook.delete_bucket(self.bucket_name, self.force, self.user_project)


@declared
class GCSListObjectsOperator(_StorageTask):
    template_fields = _fields("bucket", "prefix", "delimiter", "match_glob")

    bucket: str
    prefix: str | list[str] | None = None
    delimiter: str | None = None
    match_glob: str | None = None

    def execute(self, context: Any) -> list[str]:
        return self.hook.list(self.bucket, prefix=self.prefix, delimiter=self.delimiter, match_glob=self.match_glob)


@declared
class GCSDeleteObjectsOperator(_StorageTask):
    template_fields = _fields("bucket_name", "prefix", "objects")

    bucket_name: str
    objects: list[str] | None = None
    prefix: str | list[str] | None = None

    def execute(self, context: Any) -> None:
        if (self.objects is None) == (self.prefix is None):
            raise ValueError("Give one of objects and prefix")
        for name in self.hook.list(self.bucket_name, prefix=self.prefix) if self.objects is None else self.objects:
            self.hook.delete(self.bucket_name, name)


@declared
class LocalFilesystemToGCSOperator(_StorageTask):
    template_fields = _fields("src", "dst", "bucket")
    host_paths = ("src",)

    src: str | list[str]
    dst: str
    bucket: str
    mime_type: str = "application/octet-stream"
    gzip: bool = False
    chunk_size: int | None = None

    def execute(self, context: Any) -> None:
        files = self.src if isinstance(self.src, list) else glob(str(self.src))
        if not files:
            raise FileNotFoundError(self.src)
        is_folder = not posixpath.basename(self.dst)
        if len(files) > 1 and not is_folder:
            raise ValueError("'dst' names one object, but 'src' several files. End 'dst' with a slash.")
        for file in files:
            name = self.dst + Path(file).name if is_folder else self.dst
            self.hook.upload(self.bucket, name, file, None, self.mime_type, self.gzip, chunk_size=self.chunk_size)


@declared
class GCSToLocalFilesystemOperator(_StorageTask):
    template_fields = _fields("bucket", "object_name", "object", "filename", "store_to_xcom_key", "file_encoding")
    host_paths = ("filename",)

    bucket: str
    object_name: str = ""
    object: str = ""
    filename: str | None = None
    store_to_xcom_key: str | None = None
    file_encoding: str = "utf-8"

    def execute(self, context: Any) -> None:
        content = self.hook.download(self.bucket, self.object_name or self.object, self.filename)
        if self.store_to_xcom_key:
            context["ti"].xcom_push(self.store_to_xcom_key, str(content, self.file_encoding))


@declared
class _StorageSensor(GoogleCloudBaseOperator, BaseSensorOperator):
    requires = GCSHook.requires

    bucket: str
    google_cloud_conn_id: str | None = None
    deferrable: bool = False

    @property
    def hook(self) -> GCSHook:
        return GCSHook(**self._login(self.google_cloud_conn_id))


@declared
class GCSObjectExistenceSensor(_StorageSensor):
    template_fields = _fields("bucket", "object")

    object: str
    use_glob: bool = False

    def poke(self, context: Any) -> bool:
        if self.use_glob:
            return bool(self.hook.list(self.bucket, match_glob=self.object))
        return self.hook.exists(self.bucket, self.object)


@declared
class GCSObjectsWithPrefixExistenceSensor(_StorageSensor):
    template_fields = _fields("bucket", "prefix")

    prefix: str

    def poke(self, context: Any) -> PokeReturnValue:
        names = self.hook.list(self.bucket, prefix=self.prefix)
        return PokeReturnValue(bool(names), names)


FileToGoogleCloudStorageOperator = LocalFilesystemToGCSOperator
GCSObjectExistenceAsyncSensor = GCSObjectExistenceSensor
GCSObjectsWtihPrefixExistenceSensor = GCSObjectsWithPrefixExistenceSensor
GCSToLocalOperator = GCSToLocalFilesystemOperator
GoogleCloudStorageCreateBucketOperator = GCSCreateBucketOperator
GoogleCloudStorageDeleteOperator = GCSDeleteObjectsOperator
GoogleCloudStorageDownloadOperator = GCSToLocalFilesystemOperator
GoogleCloudStorageListOperator = GCSListObjectsOperator
GoogleCloudStorageObjectSensor = GCSObjectExistenceSensor
GoogleCloudStoragePrefixSensor = GCSObjectsWithPrefixExistenceSensor
