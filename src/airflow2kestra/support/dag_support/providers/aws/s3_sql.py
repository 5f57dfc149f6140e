"""A query's result into S3, and a file of S3 into a table."""

from __future__ import annotations

import gzip
import re
from collections.abc import Iterator
from io import BytesIO
from tempfile import NamedTemporaryFile
from typing import Any

from .._declare import declared
from ..sql.operators import database_hook
from .base import aws_template_fields
from .s3_operators import _S3Task


def _with_nullable_types(frame: Any, file_format: str) -> None:
    """Pandas reads whole numbers as floats where one is null."""
    for name, column in list(frame.items()):
        if column.dtype.name == "object" and file_format == "parquet":
            frame[name] = column.astype(str)
        elif "float" in column.dtype.name and column.hasnans and (column.dropna() % 1 == 0).all():
            frame[name] = column.astype("Int64")


@declared
class SqlToS3Operator(_S3Task):
    template_fields = aws_template_fields("s3_bucket", "s3_key", "query", "sql_conn_id")
    template_ext = (".sql",)
    requires = ("pandas", "pyarrow")
    sql_connections = ("sql_conn_id",)

    query: str
    s3_bucket: str
    s3_key: str
    sql_conn_id: str
    sql_hook_params: dict[str, Any] | None = None
    parameters: Any = None
    read_kwargs: dict[str, Any] | None = None
    read_pd_kwargs: dict[str, Any] | None = None
    replace: bool = False
    file_format: str = "csv"
    max_rows_per_file: int = 0
    df_kwargs: dict[str, Any] | None = None
    pd_kwargs: dict[str, Any] | None = None
    groupby_kwargs: dict[str, Any] | None = None

    def _parts(self, frame: Any) -> Iterator[tuple[Any, Any]]:
        if not (self.groupby_kwargs or self.max_rows_per_file):
            yield "", frame
            return
        grouping = self.groupby_kwargs or {"by": [row // self.max_rows_per_file for row in range(len(frame))]}
        for label, part in frame.groupby(**grouping):
            yield label[0] if isinstance(label, tuple) else label, part.reset_index(drop=True)

    def execute(self, context: Any) -> None:
        if (kind := self.file_format.lower()) not in ("csv", "json", "parquet"):
            raise ValueError(f"The file_format is {self.file_format}, not one of csv, json and parquet")
        reading, writing = self.read_kwargs or self.read_pd_kwargs or {}, dict(self.df_kwargs or self.pd_kwargs or {})
        frame = database_hook(self.sql_conn_id, self.sql_hook_params).get_df(self.query, self.parameters, **reading)
        if reading.get("dtype_backend") != "pyarrow":
            _with_nullable_types(frame, kind)
        packed = kind != "parquet" and writing.get("compression") == "gzip" and writing.pop("compression")
        stem = re.sub(r"\.((json|csv)(\.gz)?|parquet)$", "", self.s3_key)
        for label, part in self._parts(frame):
            getattr(part, f"to_{kind}")(buffer := BytesIO(), **writing)
            # As in Airflow, the first of several numbered parts has no number.
            key = f"{stem}{f'_{label}' if label else ''}.{kind}{'.gz' if packed else ''}"
            data = gzip.compress(buffer.getvalue()) if packed else buffer.getvalue()
            self.hook.load_bytes(data, key, self.s3_bucket, self.replace)


@declared
class S3ToSqlOperator(_S3Task):
    template_fields = aws_template_fields("s3_bucket", "s3_key", "schema", "table", "column_list", "sql_conn_id")
    sql_connections = ("sql_conn_id",)

    s3_key: str
    s3_bucket: str
    table: str
    parser: Any
    column_list: list[str] | None = None
    commit_every: int = 1000
    schema: str | None = None  # Airflow hands it to `insert_rows`, which ignores it
    sql_conn_id: str = "sql_default"
    sql_hook_params: dict[str, Any] | None = None

    def execute(self, context: Any) -> None:
        with NamedTemporaryFile() as file:
            self.hook.get_key(self.s3_key, self.s3_bucket).download_fileobj(file)
            file.flush()
            database = database_hook(self.sql_conn_id, self.sql_hook_params)
            database.insert_rows(self.table, self.parser(file.name), self.column_list, self.commit_every)
