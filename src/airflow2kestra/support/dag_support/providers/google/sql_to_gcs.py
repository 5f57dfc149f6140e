"""A query's rows into Cloud Storage, as JSON lines, CSV or Parquet, with a schema for BigQuery."""

from __future__ import annotations

import csv
import json
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import count, islice
from tempfile import NamedTemporaryFile
from typing import Any

from .._declare import declared
from .base import GoogleCloudBaseOperator, _fields
from .gcs import GCSHook

_TYPES = {"json": "application/json", "csv": "text/csv", "parquet": "application/octet-stream"}


@declared
class BaseSQLToGCSOperator(GoogleCloudBaseOperator):
    template_fields: Sequence[str] = _fields("sql", "bucket", "filename", "schema_filename", "schema", "parameters")
    template_ext: Sequence[str] = (".sql",)
    requires: Sequence[str] = (*GCSHook.requires, "pyarrow")

    sql: str
    bucket: str
    filename: str
    schema_filename: str | None = None
    approx_max_file_size_bytes: int = 1_900_000_000
    export_format: str = "json"
    stringify_dict: bool = False
    field_delimiter: str = ","
    null_marker: str | None = None
    gzip: bool = False
    schema: Any = None
    parameters: Any = None
    upload_metadata: bool = False
    write_on_empty: bool = False
    parquet_row_group_size: int = 100_000
    google_cloud_storage_conn_id: str | None = None

    def query(self) -> Any:
        """A cursor with the rows."""
        raise NotImplementedError

    def field_to_bigquery(self, field: Any) -> dict[str, str]:
        raise NotImplementedError

    def convert_type(self, value: Any, schema_type: str | None, **kwargs: Any) -> Any:
        raise NotImplementedError

    def _rows(self, cursor: Any, kind: str) -> Iterator[list[Any]]:
        schema = json.loads(self.schema) if isinstance(self.schema, str) else self.schema or ()
        stated = {column.get("name"): column.get("type") for column in schema}
        types = [stated.get(column[0]) for column in cursor.description]
        for row in cursor:
            cells = [self.convert_type(*pair, stringify_dict=self.stringify_dict) for pair in zip(row, types)]
            # As in Airflow, the marker also takes the place of zero, false and empty text.
            yield cells if kind == "json" or self.null_marker is None else [cell or self.null_marker for cell in cells]

    def _write_text(self, path: str, kind: str, fields: list[Any], rows: Iterator[list[Any]]) -> int:
        names, written = [field["name"] for field in fields], 0
        with open(path, "w", encoding="utf-8", newline="") as file:
            table = csv.writer(file, delimiter=self.field_delimiter)
            if kind == "csv":
                table.writerow(names)
            for row in rows:
                if kind == "csv":
                    table.writerow(row)
                else:
                    file.write(json.dumps(dict(zip(names, row)), sort_keys=True, ensure_ascii=False) + "\n")
                written += 1
                if file.tell() >= self.approx_max_file_size_bytes:
                    break
        return written

    def _write_parquet(self, path: str, kind: str, fields: list[Any], rows: Iterator[list[Any]]) -> int:
        import pyarrow
        from pyarrow.parquet import ParquetWriter

        types = {"INTEGER": "int64", "FLOAT": "float64", "NUMERIC": "float64", "BOOL": "bool", "BYTES": "binary"}
        types.update(DATE="date32", DATETIME="date64", TIMESTAMP="timestamp[s]")
        schema = pyarrow.schema([(field["name"], types.get(field["type"], "string")) for field in fields])
        written = 0
        with open(path, "wb") as file, ParquetWriter(file, schema) as writer:
            while file.tell() < self.approx_max_file_size_bytes and (
                group := list(islice(rows, self.parquet_row_group_size))
            ):
                writer.write_table(pyarrow.Table.from_arrays(list(map(list, zip(*group))), schema=schema))
                written += len(group)
        return written

    def execute(self, context: Any) -> dict[str, Any]:
        kind = self.export_format.lower() if self.export_format.lower() in _TYPES else "json"
        storage = GCSHook(**self._login(self.google_cloud_storage_conn_id))
        files: list[dict[str, Any]] = []
        with closing(self.query()) as cursor, NamedTemporaryFile() as file:
            fields, rows = list(map(self.field_to_bigquery, cursor.description)), self._rows(cursor, kind)
            if self.schema_filename:
                schema = self.schema or fields
                text = schema if isinstance(schema, str) else json.dumps(schema, sort_keys=True)
                storage.upload(self.bucket, self.schema_filename, data=text, mime_type=_TYPES["json"])
            for number in count():
                written = (self._write_parquet if kind == "parquet" else self._write_text)(
                    file.name, kind, fields, rows
                )
                if not written and (number or not self.write_on_empty):
                    break
                name, metadata = (
                    self.filename.format(number),
                    {"row_count": str(written)} if self.upload_metadata else None,
                )
                storage.upload(self.bucket, name, file.name, mime_type=_TYPES[kind], gzip=self.gzip, metadata=metadata)
                files.append({"file_name": name, "file_mime_type": _TYPES[kind], "file_row_count": written})
        total = sum(one["file_row_count"] for one in files)
        return {"bucket": self.bucket, "total_row_count": total, "total_files": len(files), "files": files}
