"""Applications and jobs of EMR Serverless."""

from __future__ import annotations

from typing import Any
from uuid import uuid4

from ...exceptions import AirflowException
from .._declare import declared
from .._values import given
from .._waiting import WaitedTooLong, wait_for
from .base import AwsBaseHook, AwsBaseOperator, aws_template_fields

_JOB_ENDS = ("SUCCESS", "FAILED", "CANCELLED")


class EmrServerlessHook(AwsBaseHook):
    client_type = "emr-serverless"


@declared
class _ServerlessTask(AwsBaseOperator):
    aws_hook_class = EmrServerlessHook

    wait_for_completion: bool = True
    waiter_max_attempts: int = 25
    waiter_delay: int = 60
    deferrable: bool = False

    def _application_state(self, application: str) -> Any:
        return self.client.get_application(applicationId=application)["application"]["state"]

    def _wait(self, what: str, state_of: Any, wanted: str, *others: str) -> None:
        state = wait_for(what, state_of, (wanted, *others), self.waiter_delay, self.waiter_max_attempts)
        if state != wanted:
            raise AirflowException(f"{what} ended as {state}")

    def _await_application(self, application: str, state: str) -> None:
        self._wait(f"The application {application}", lambda: self._application_state(application), state, "TERMINATED")


@declared
class EmrServerlessCreateApplicationOperator(_ServerlessTask):
    release_label: str
    job_type: str
    client_request_token: str = ""
    config: dict[str, Any] | None = None

    def execute(self, context: Any) -> Any:
        request = {"releaseLabel": self.release_label, "type": self.job_type, **(self.config or {})}
        token = self.client_request_token or str(uuid4())
        application = self.client.create_application(clientToken=token, **request)["applicationId"]
        self._await_application(application, "CREATED")
        self.client.start_application(applicationId=application)
        if self.wait_for_completion:
            self._await_application(application, "STARTED")
        return application


@declared
class EmrServerlessStartJobOperator(_ServerlessTask):
    template_fields = aws_template_fields(
        "application_id", "config", "execution_role_arn", "job_driver", "configuration_overrides", "name"
    )
    job_id = None

    application_id: str
    execution_role_arn: str
    job_driver: dict[str, Any]
    configuration_overrides: dict[str, Any] | None = None
    client_request_token: str = ""
    config: dict[str, Any] | None = None
    name: str | None = None
    cancel_on_kill: bool = True

    def _job_state(self) -> Any:
        job = self.client.get_job_run(applicationId=self.application_id, jobRunId=self.job_id)["jobRun"]
        if job["state"] == "FAILED":
            self.log.error("%s", job.get("stateDetails"))
        return job["state"]

    def execute(self, context: Any) -> Any:
        if self._application_state(self.application_id) != "STARTED":
            self.client.start_application(applicationId=self.application_id)
            self._await_application(self.application_id, "STARTED")
        request = given(
            clientToken=self.client_request_token or str(uuid4()),
            applicationId=self.application_id,
            executionRoleArn=self.execution_role_arn,
            jobDriver=self.job_driver,
            name=self.name or f"emr_serverless_job_airflow_{uuid4()}",
            configurationOverrides=self.configuration_overrides,
        )
        self.job_id = self.client.start_job_run(**{**request, **(self.config or {})})["jobRunId"]
        if self.wait_for_completion:
            try:
                self._wait(f"The job {self.job_id}", self._job_state, *_JOB_ENDS)
            except WaitedTooLong:
                self.client.cancel_job_run(applicationId=self.application_id, jobRunId=self.job_id)
                raise
        return self.job_id

    def on_kill(self) -> None:
        if self.job_id and self.cancel_on_kill:
            self.client.cancel_job_run(applicationId=self.application_id, jobRunId=self.job_id)


@declared
class EmrServerlessStopApplicationOperator(_ServerlessTask):
    template_fields = aws_template_fields("application_id")

    application_id: str

    def execute(self, context: Any) -> None:
        self.client.stop_application(applicationId=self.application_id)
        if self.wait_for_completion:
            self._await_application(self.application_id, "STOPPED")


class EmrServerlessDeleteApplicationOperator(EmrServerlessStopApplicationOperator):
    def execute(self, context: Any) -> None:
        self.client.stop_application(applicationId=self.application_id)
        self._await_application(self.application_id, "STOPPED")
        self.client.delete_application(applicationId=self.application_id)
        if self.wait_for_completion:
            self._await_application(self.application_id, "TERMINATED")
