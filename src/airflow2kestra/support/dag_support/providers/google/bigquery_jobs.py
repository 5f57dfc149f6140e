"""Tasks that run a BigQuery job."""

from __future__ import annotations

import hashlib
import json
import re
from functools import cached_property
from typing import Any
from uuid import uuid4

from ...exceptions import AirflowException
from .._declare import declared
from .._values import filled, given, listed, merged
from .base import GoogleCloudBaseOperator, _fields
from .bigquery import BigQueryHook


@declared
class _BigQueryTask(GoogleCloudBaseOperator):
    requires = BigQueryHook.requires

    bigquery_conn_id: str | None = None
    project_id: str | None = None
    location: str | None = None

    @cached_property
    def hook(self) -> BigQueryHook:
        return BigQueryHook(**self._login(self.bigquery_conn_id), location=self.location)


@declared
class _BigQueryJob(_BigQueryTask):
    _job = None

    job_id: str | None = None
    force_rerun: bool = True
    reattach_states: Any = None
    cancel_on_kill: bool = True
    result_timeout: float | None = None
    deferrable: bool = False
    poll_interval: float = 4.0

    def _name(self, configuration: dict[str, Any], context: Any) -> str:
        """Without `force_rerun`, the same job in the same run has the same name, which BigQuery takes only once."""
        seed = str(uuid4()) if self.force_rerun else json.dumps(configuration, sort_keys=True)
        suffix = hashlib.md5(seed.encode(), usedforsecurity=False).hexdigest()
        when = date.isoformat() if (date := context.get("logical_date")) else context["run_id"]
        made_up = re.sub(r"\W", "_", f"airflow_{self.dag_id}_{self.task_id}_{when}", flags=re.ASCII)
        return f"{self.job_id or made_up}_{suffix}"

    def _run(self, configuration: dict[str, Any], context: Any) -> str:
        from google.api_core.exceptions import Conflict

        name = self._name(configuration, context)
        try:
            job = self.hook.insert_job(configuration, name, self.project_id, nowait=True)
        except Conflict:
            job = self.hook.get_job(name, self.project_id)
            if job.state not in (self.reattach_states or ()):
                raise AirflowException(
                    f"The job {name} exists and is {job.state}: set force_rerun to run it again"
                ) from None
        self._job = job
        context["ti"].xcom_push("job_id_path", f"{job.project}:{self.location or 'US'}:{job.job_id}")
        job.result(timeout=self.result_timeout)
        return str(job.job_id)

    def on_kill(self) -> None:
        if self._job and self.cancel_on_kill:
            self._job.cancel()


@declared
class BigQueryInsertJobOperator(_BigQueryJob):
    template_fields = _fields("configuration", "job_id", "project_id")
    template_ext = (".json", ".sql")

    configuration: Any

    def execute(self, context: Any) -> str:
        is_text = isinstance(self.configuration, str)
        return self._run(json.loads(self.configuration) if is_text else self.configuration, context)


@declared
class BigQueryExecuteQueryOperator(_BigQueryJob):
    template_fields = _fields("sql", "bql", "destination_dataset_table", "labels", "query_params")
    template_ext = (".sql",)

    sql: str | list[str] | None = None
    bql: str | None = None
    destination_dataset_table: str | None = None
    write_disposition: str = "WRITE_EMPTY"
    create_disposition: str = "CREATE_IF_NEEDED"
    allow_large_results: bool = False
    flatten_results: bool | None = None
    udf_config: list[Any] | None = None
    use_legacy_sql: bool = True
    maximum_billing_tier: int | None = None
    maximum_bytes_billed: float | None = None
    schema_update_options: Any = None
    query_params: list[Any] | None = None
    labels: dict[str, str] | None = None
    priority: str = "INTERACTIVE"
    time_partitioning: dict[str, Any] | None = None
    api_resource_configs: dict[str, Any] | None = None
    cluster_fields: list[str] | None = None
    encryption_configuration: dict[str, Any] | None = None

    def _configuration(self, sql: str) -> dict[str, Any]:
        query = filled(
            query=sql,
            priority=self.priority,
            queryParameters=self.query_params,
            userDefinedFunctionResources=self.udf_config,
            maximumBillingTier=self.maximum_billing_tier,
            maximumBytesBilled=self.maximum_bytes_billed and str(int(self.maximum_bytes_billed)),
            timePartitioning=self.time_partitioning,
            schemaUpdateOptions=listed(self.schema_update_options),
            clustering=filled(fields=self.cluster_fields),
            destinationEncryptionConfiguration=self.encryption_configuration,
        )
        query["useLegacySql"] = self.use_legacy_sql
        if self.destination_dataset_table:
            query |= given(
                destinationTable=self.hook._reference(self.destination_dataset_table),
                allowLargeResults=self.allow_large_results,
                flattenResults=self.flatten_results,
                writeDisposition=self.write_disposition,
                createDisposition=self.create_disposition,
            )
        return merged(filled(query=query, labels=self.labels), self.api_resource_configs or {})

    def execute(self, context: Any) -> Any:
        if not (sql := self.sql or self.bql):
            raise TypeError(f"{self.task_id} is missing the argument `sql`")
        jobs = [self._run(self._configuration(statement), context) for statement in listed(sql)]
        context["ti"].xcom_push("job_id", result := jobs[0] if isinstance(sql, str) else jobs)
        return result


@declared
class BigQueryToGCSOperator(_BigQueryJob):
    template_fields = _fields(
        "source_project_dataset_table", "destination_cloud_storage_uris", "export_format", "labels", "job_id"
    )

    source_project_dataset_table: str
    destination_cloud_storage_uris: Any
    compression: str = "NONE"
    export_format: str = "CSV"
    field_delimiter: str = ","
    print_header: bool = True
    labels: dict[str, str] | None = None

    def execute(self, context: Any) -> None:
        extract = {
            "sourceTable": self.hook._reference(self.source_project_dataset_table),
            "compression": self.compression,
            "destinationUris": listed(self.destination_cloud_storage_uris),
            "destinationFormat": self.export_format,
        }
        csv = {"fieldDelimiter": self.field_delimiter, "printHeader": self.print_header}
        self._run(
            filled(extract={**extract, **(csv if self.export_format == "CSV" else {})}, labels=self.labels), context
        )


@declared
class BigQueryToBigQueryOperator(_BigQueryJob):
    template_fields = _fields("source_project_dataset_tables", "destination_project_dataset_table", "labels")
    template_ext = (".sql",)

    source_project_dataset_tables: str | list[str]
    destination_project_dataset_table: str
    write_disposition: str = "WRITE_EMPTY"
    create_disposition: str = "CREATE_IF_NEEDED"
    labels: dict[str, str] | None = None
    encryption_configuration: dict[str, Any] | None = None

    def execute(self, context: Any) -> None:
        copy = filled(
            sourceTables=[self.hook._reference(table) for table in listed(self.source_project_dataset_tables)],
            destinationTable=self.hook._reference(self.destination_project_dataset_table),
            writeDisposition=self.write_disposition,
            createDisposition=self.create_disposition,
            destinationEncryptionConfiguration=self.encryption_configuration,
        )
        self._run(filled(copy=copy, labels=self.labels), context)


BigQueryOperator = BigQueryExecuteQueryOperator
BigQueryToCloudStorageOperator = BigQueryToGCSOperator
