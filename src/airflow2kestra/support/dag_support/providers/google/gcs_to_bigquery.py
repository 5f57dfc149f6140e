"""Files in Cloud Storage as a BigQuery table, loaded or external."""

from __future__ import annotations

import json
from typing import Any

from ...exceptions import AirflowException
from .._declare import declared
from .._values import filled, given, listed
from .base import _fields
from .bigquery_jobs import _BigQueryJob, _BigQueryTask
from .gcs import GCSHook

_OPTIONS = {
    "CSV": "csvOptions",
    "GOOGLE_SHEETS": "googleSheetsOptions",
    "PARQUET": "parquetOptions",
    "AVRO": "avroOptions",
}


@declared
class _FromStorage(_BigQueryTask):
    template_fields = _fields("bucket", "source_objects", "schema_object", "destination_project_dataset_table")
    requires = GCSHook.requires

    bucket: str | None = None
    source_objects: str | list[str] | None = None
    destination_project_dataset_table: str = ""
    schema_fields: list[Any] | None = None
    schema_object: str | None = None
    source_format: str = "CSV"
    compression: str = "NONE"
    autodetect: bool | None = False
    skip_leading_rows: int | None = None
    field_delimiter: str = ","
    max_bad_records: int = 0
    quote_character: str | None = None
    allow_quoted_newlines: bool = False
    allow_jagged_rows: bool = False
    src_fmt_configs: dict[str, Any] | None = None
    labels: dict[str, str] | None = None
    encryption_configuration: dict[str, Any] | None = None
    google_cloud_storage_conn_id: str | None = None

    def _source(self, schema_bucket: str | None) -> dict[str, Any]:
        """What a load job and an external table say alike of the files."""
        fields, kind = self.schema_fields, self.source_format.upper()
        if not fields and self.schema_object and kind != "DATASTORE_BACKUP":
            storage = GCSHook(**self._login(self.google_cloud_storage_conn_id))
            fields = json.loads(storage.download(schema_bucket or str(self.bucket), self.schema_object))
        uris = [f"gs://{self.bucket}/{name}" for name in listed(self.source_objects)]
        rest = filled(schema=filled(fields=fields), maxBadRecords=self.max_bad_records)
        return given(sourceUris=uris, sourceFormat=kind, autodetect=self.autodetect, **rest)

    def _format_options(self) -> dict[str, Any]:
        kind = self.source_format.upper()
        options = given(skipLeadingRows=self.skip_leading_rows) if kind in ("CSV", "GOOGLE_SHEETS") else {}
        if kind == "CSV":
            options |= given(fieldDelimiter=self.field_delimiter, quote=self.quote_character)
            options |= given(allowQuotedNewlines=self.allow_quoted_newlines, allowJaggedRows=self.allow_jagged_rows)
            options |= given(encoding=getattr(self, "encoding", None))
        return {**options, **(self.src_fmt_configs or {})}

    def _create_external(self, source: dict[str, Any], description: str | None = None) -> None:
        if (name := _OPTIONS.get(source["sourceFormat"])) and (options := self._format_options()):
            source[name] = options
        table = filled(
            tableReference=self.hook._reference(self.destination_project_dataset_table),
            schema=source.pop("schema", None),
            externalDataConfiguration={**source, "compression": self.compression.upper()},
            labels=self.labels,
            description=description,
            encryptionConfiguration=self.encryption_configuration,
        )
        self.hook.create_empty_table(self.project_id, table_resource=table)


@declared
class BigQueryCreateExternalTableOperator(_FromStorage):
    template_fields = ("table_resource", "labels", "gcs_schema_bucket", *_FromStorage.template_fields)

    table_resource: dict[str, Any] | None = None
    gcs_schema_bucket: str | None = None
    google_cloud_storage_conn_id: str | None = "google_cloud_default"

    def execute(self, context: Any) -> None:
        if self.table_resource:
            self.hook.create_empty_table(self.project_id, table_resource=self.table_resource)
        else:
            self._create_external(self._source(self.gcs_schema_bucket))


@declared
class GCSToBigQueryOperator(_FromStorage, _BigQueryJob):
    template_fields = ("schema_object_bucket", "src_fmt_configs", *_FromStorage.template_fields)
    template_ext = (".sql",)

    autodetect: bool | None = True
    schema_object_bucket: str | None = None
    create_disposition: str = "CREATE_IF_NEEDED"
    write_disposition: str = "WRITE_EMPTY"
    ignore_unknown_values: bool = False
    encoding: str = "UTF-8"
    max_id_key: str | None = None
    schema_update_options: Any = ()
    external_table: bool = False
    time_partitioning: dict[str, Any] | None = None
    range_partitioning: dict[str, Any] | None = None
    cluster_fields: list[str] | None = None
    description: str | None = None

    def _load(self) -> dict[str, Any]:
        table = self.destination_project_dataset_table
        by_day = {"type": "DAY"} if "$" in table and not self.range_partitioning else {}
        return filled(
            destinationTable=self.hook._reference(table),
            createDisposition=self.create_disposition,
            writeDisposition=self.write_disposition,
            timePartitioning={**by_day, **(self.time_partitioning or {})},
            rangePartitioning=self.range_partitioning,
            clustering=filled(fields=self.cluster_fields),
            schemaUpdateOptions=listed(self.schema_update_options),
            destinationEncryptionConfiguration=self.encryption_configuration,
            destinationTableProperties=filled(labels=self.labels, description=self.description),
        )

    def execute(self, context: Any) -> str | None:
        if not (self.schema_fields or self.schema_object) and self.autodetect is False and self.source_format == "CSV":
            raise AirflowException("Give schema_fields or schema_object, or set autodetect")
        source = {**self._source(self.schema_object_bucket), "ignoreUnknownValues": self.ignore_unknown_values}
        if self.external_table:
            self._create_external(source, self.description)
        else:
            job = self._run({"load": {**source, **self._load(), **self._format_options()}}, context)
            context["ti"].xcom_push("job_id", job)
        if not self.max_id_key:
            return None
        table = ".".join(self.hook.split_tablename(self.destination_project_dataset_table.partition("$")[0]))
        return str(next(iter(self.hook._rows(f"SELECT MAX({self.max_id_key}) FROM `{table}`", legacy=False)))[0] or 0)


GoogleCloudStorageToBigQueryOperator = GCSToBigQueryOperator
