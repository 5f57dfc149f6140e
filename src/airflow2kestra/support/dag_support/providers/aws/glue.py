"""Glue's jobs and crawlers."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

from ...exceptions import AirflowException
from ...sensors.base import BaseSensorOperator
from .._declare import declared
from .._waiting import wait_for
from .base import AwsBaseHook, AwsBaseOperator, aws_template_fields

_FAILED = ("FAILED", "TIMEOUT", "ERROR")


class _GlueHook(AwsBaseHook):
    client_type = "glue"


class _GlueTask(AwsBaseOperator):
    aws_hook_class = _GlueHook

    def _exists(self, get: Any, **name: str) -> bool:
        try:
            get(**name)
        except self.client.exceptions.EntityNotFoundException:
            return False
        return True

    def _run_state(self, job: str, run: Any) -> Any:
        found = self.client.get_job_run(JobName=job, RunId=run)["JobRun"]
        if found["JobRunState"] in _FAILED:
            raise AirflowException(f"The run {run} of {job} is {found['JobRunState']}: {found.get('ErrorMessage')}")
        return found["JobRunState"]


@declared
class GlueJobOperator(_GlueTask):
    template_fields = aws_template_fields(
        *("job_name", "script_location", "script_args", "create_job_kwargs", "run_job_kwargs"),
        *("s3_bucket", "iam_role_name", "iam_role_arn"),
    )
    _run = None

    job_name: str = "aws_glue_default_job"
    job_desc: str = "AWS Glue Job with Airflow"
    script_location: str | None = None
    concurrent_run_limit: int | None = None
    script_args: dict[str, str] | None = None
    retry_limit: int = 0
    num_of_dpus: float | None = None
    s3_bucket: str | None = None
    iam_role_name: str | None = None
    iam_role_arn: str | None = None
    create_job_kwargs: dict[str, Any] | None = None
    run_job_kwargs: dict[str, Any] | None = None
    wait_for_completion: bool = True
    update_config: bool = False
    stop_job_run_on_kill: bool = False
    sleep_before_return: int = 0
    job_poll_interval: float = 6
    deferrable: bool = False

    def _script(self) -> str | None:
        if not self.script_location or self.script_location.startswith("s3://"):
            return self.script_location
        key = f"artifacts/glue-scripts/{Path(self.script_location).name}"
        self.hook.get_client_type("s3").upload_file(self.script_location, self.s3_bucket, key)
        return f"s3://{self.s3_bucket}/{key}"

    def _definition(self) -> dict[str, Any]:
        job = {
            "Description": self.job_desc,
            "Role": self.iam_role_arn or self.hook.expand_role(self.iam_role_name),
            "ExecutionProperty": {"MaxConcurrentRuns": self.concurrent_run_limit or 1},
            "Command": {"Name": "glueetl", "ScriptLocation": self._script()},
            "MaxRetries": self.retry_limit,
            **(self.create_job_kwargs or {}),
        }
        if "WorkerType" not in job:
            job["MaxCapacity"] = self.num_of_dpus or 10
        if self.s3_bucket:
            job["LogUri"] = f"s3://{self.s3_bucket}/logs/glue-logs/{self.job_name}"
        return job

    def execute(self, context: Any) -> Any:
        if not self._exists(self.client.get_job, JobName=self.job_name):
            self.client.create_job(Name=self.job_name, **self._definition())
        elif self.update_config:
            update = {name: value for name, value in self._definition().items() if name != "Tags"}
            self.client.update_job(JobName=self.job_name, JobUpdate=update)
        options = {"Arguments": self.script_args or {}, **(self.run_job_kwargs or {})}
        self._run = run = self.client.start_job_run(JobName=self.job_name, **options)["JobRunId"]
        if self.wait_for_completion:
            ends = ("SUCCEEDED", "STOPPED")
            wait_for(f"The run {run}", lambda: self._run_state(self.job_name, run), ends, self.job_poll_interval)
            time.sleep(self.sleep_before_return)
        return run

    def on_kill(self) -> None:
        if self._run and self.stop_job_run_on_kill:
            self.client.batch_stop_job_run(JobName=self.job_name, JobRunIds=[self._run])


@declared
class GlueJobSensor(_GlueTask, BaseSensorOperator):
    template_fields = aws_template_fields("job_name", "run_id")

    job_name: str
    run_id: str
    deferrable: bool = False

    def poke(self, context: Any) -> bool:
        if (state := self._run_state(self.job_name, self.run_id)) == "STOPPED":
            raise AirflowException(f"The run {self.run_id} of {self.job_name} was stopped")
        return bool(state == "SUCCEEDED")


@declared
class GlueCrawlerOperator(_GlueTask):
    template_fields = aws_template_fields("config")

    config: dict[str, Any]
    poll_interval: int = 5
    wait_for_completion: bool = True
    deferrable: bool = False

    def execute(self, context: Any) -> Any:
        name = self.config["Name"]

        def crawler() -> Any:
            return self.client.get_crawler(Name=name)["Crawler"]

        if not self._exists(self.client.get_crawler, Name=name):
            self.client.create_crawler(**self.config)
        elif changes := {key: value for key, value in self.config.items() if key not in ("Name", "Tags")}:
            self.client.update_crawler(Name=name, **changes)
        self.client.start_crawler(Name=name)
        if self.wait_for_completion:
            wait_for(f"The crawler {name}", lambda: crawler()["State"], ["READY"], self.poll_interval)
            if (last := crawler().get("LastCrawl", {})).get("Status") in ("FAILED", "CANCELLED"):
                raise AirflowException(f"The crawler {name} is {last['Status']}: {last.get('ErrorMessage')}")
        return name


AwsGlueJobOperator = GlueJobOperator
AwsGlueJobSensor = GlueJobSensor
AwsGlueCrawlerOperator = GlueCrawlerOperator
