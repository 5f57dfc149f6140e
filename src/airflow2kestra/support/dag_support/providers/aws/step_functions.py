"""Executions of Step Functions."""

from __future__ import annotations

import json
from typing import Any

from ...exceptions import AirflowException
from ...sensors.base import BaseSensorOperator
from .._declare import declared
from .._values import given
from .._waiting import wait_for
from .base import AwsBaseHook, AwsBaseOperator, aws_template_fields

_FAILURES = ("FAILED", "TIMED_OUT", "ABORTED")


class StepFunctionHook(AwsBaseHook):
    client_type = "stepfunctions"

    def start_execution(self, state_machine_arn: str, name: str | None = None, state_machine_input: Any = None) -> Any:
        text = json.dumps(state_machine_input) if isinstance(state_machine_input, dict) else state_machine_input
        return self.conn.start_execution(stateMachineArn=state_machine_arn, **given(name=name, input=text))[
            "executionArn"
        ]

    def describe_execution(self, execution_arn: str) -> Any:
        return self.conn.describe_execution(executionArn=execution_arn)


@declared
class StepFunctionStartExecutionOperator(AwsBaseOperator):
    template_fields = aws_template_fields("state_machine_arn", "name", "state_machine_input")
    aws_hook_class = StepFunctionHook

    state_machine_arn: str
    name: str | None = None
    state_machine_input: Any = None
    waiter_max_attempts: int = 30
    waiter_delay: int = 60
    deferrable: bool = False

    def execute(self, context: Any) -> Any:
        arn = self.hook.start_execution(self.state_machine_arn, self.name, self.state_machine_input)
        if self.deferrable:  # only then does Airflow wait
            ends, patience = ("SUCCEEDED", *_FAILURES), (self.waiter_delay, self.waiter_max_attempts)
            if (
                state := wait_for(arn, lambda: self.hook.describe_execution(arn)["status"], ends, *patience)
            ) in _FAILURES:
                raise AirflowException(f"The execution {arn} is {state}")
        return arn


@declared
class StepFunctionGetExecutionOutputOperator(AwsBaseOperator):
    template_fields = aws_template_fields("execution_arn")
    aws_hook_class = StepFunctionHook

    execution_arn: str

    def execute(self, context: Any) -> Any:
        execution = self.hook.describe_execution(self.execution_arn)
        text = execution.get("output", execution.get("error", "null"))
        try:
            return json.loads(text)
        except ValueError:
            return text


@declared
class StepFunctionExecutionSensor(AwsBaseOperator, BaseSensorOperator):
    template_fields = aws_template_fields("execution_arn")
    aws_hook_class = StepFunctionHook

    execution_arn: str

    def poke(self, context: Any) -> bool:
        execution = self.hook.describe_execution(self.execution_arn)
        if execution["status"] in _FAILURES:
            raise AirflowException(f"The execution {self.execution_arn} is {execution['status']}")
        if execution["status"] == "RUNNING":
            return False
        context["ti"].xcom_push(key="output", value=json.loads(execution.get("output", "null")))
        return True
