"""Queries on Athena."""

from __future__ import annotations

from typing import Any

from ...exceptions import AirflowException
from .._declare import declared
from .._values import given
from .._waiting import WaitedTooLong, wait_for
from .base import AwsBaseHook, AwsBaseOperator, aws_template_fields


class AthenaHook(AwsBaseHook):
    client_type = "athena"

    def run_query(
        self,
        query: str,
        query_context: dict[str, str],
        result_configuration: dict[str, Any],
        client_request_token: str | None = None,
        workgroup: str = "primary",
    ) -> Any:
        return self.conn.start_query_execution(
            QueryString=query,
            QueryExecutionContext=query_context,
            ResultConfiguration=result_configuration,
            **given(WorkGroup=workgroup, ClientRequestToken=client_request_token),
        )["QueryExecutionId"]

    def _execution(self, query_execution_id: str) -> Any:
        return self.conn.get_query_execution(QueryExecutionId=query_execution_id)["QueryExecution"]

    def check_query_status(self, query_execution_id: str) -> Any:
        return self._execution(query_execution_id)["Status"]["State"]

    def get_state_change_reason(self, query_execution_id: str) -> Any:
        return self._execution(query_execution_id)["Status"].get("StateChangeReason")

    def get_output_location(self, query_execution_id: str) -> Any:
        return self._execution(query_execution_id)["ResultConfiguration"]["OutputLocation"]

    def get_query_results(self, query_execution_id: str, next_token_id: Any = None, max_results: int = 1000) -> Any:
        if self.check_query_status(query_execution_id) != "SUCCEEDED":
            return None
        page = given(MaxResults=max_results, NextToken=next_token_id)
        return self.conn.get_query_results(QueryExecutionId=query_execution_id, **page)

    def poll_query_status(self, query_execution_id: str, max_polling_attempts: Any = None, sleep_time: Any = 30) -> Any:
        what, ends = f"The query {query_execution_id}", ("SUCCEEDED", "FAILED", "CANCELLED")
        try:
            return wait_for(
                what, lambda: self.check_query_status(query_execution_id), ends, sleep_time, max_polling_attempts or 120
            )
        except WaitedTooLong:
            return self.check_query_status(query_execution_id)

    def stop_query(self, query_execution_id: str) -> Any:
        return self.conn.stop_query_execution(QueryExecutionId=query_execution_id)


@declared
class AthenaOperator(AwsBaseOperator):
    template_fields = aws_template_fields("query", "database", "output_location", "workgroup", "catalog")
    template_ext = (".sql",)
    aws_hook_class = AthenaHook
    query_execution_id = None

    query: str
    database: str | None = None
    output_location: str | None = None
    client_request_token: str | None = None
    workgroup: str = "primary"
    query_execution_context: dict[str, str] | None = None
    result_configuration: dict[str, Any] | None = None
    sleep_time: int = 30
    max_polling_attempts: int | None = None
    max_tries: int | None = None
    log_query: bool = True
    catalog: str = "AwsDataCatalog"
    deferrable: bool = False

    def execute(self, context: Any) -> Any:
        if self.log_query:
            self.log.info("Running query: %s", self.query)
        where = {**(self.query_execution_context or {}), **given(Database=self.database or None, Catalog=self.catalog)}
        result = {**(self.result_configuration or {}), **given(OutputLocation=self.output_location or None)}
        query = self.hook.run_query(self.query, where, result, self.client_request_token, self.workgroup)
        self.query_execution_id = query
        attempts = self.max_polling_attempts or self.max_tries or 999_999
        if (state := self.hook.poll_query_status(query, attempts, self.sleep_time)) != "SUCCEEDED":
            raise AirflowException(f"The query {query} is {state}: {self.hook.get_state_change_reason(query)}")
        return query

    def on_kill(self) -> None:
        if self.query_execution_id:
            self.hook.stop_query(self.query_execution_id)


AWSAthenaHook = AthenaHook
AWSAthenaOperator = AthenaOperator
