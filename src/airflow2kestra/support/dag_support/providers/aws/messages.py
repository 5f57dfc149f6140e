"""Publishing to SNS and SQS, and waiting for a message."""

from __future__ import annotations

import json
from typing import Any

from ...exceptions import AirflowException
from ...sensors.base import BaseSensorOperator
from .._declare import declared
from .._values import given
from .base import AwsBaseHook, AwsBaseOperator, aws_template_fields

_ORDER = ("message_group_id", "message_deduplication_id")


def _attribute(value: Any) -> dict[str, Any]:
    if isinstance(value, bytes):
        return {"DataType": "Binary", "BinaryValue": value}
    if isinstance(value, (str, int, float)):
        return {"DataType": "String" if isinstance(value, str) else "Number", "StringValue": str(value)}
    return {"DataType": "String.Array", "StringValue": json.dumps(value)}


class SnsHook(AwsBaseHook):
    client_type = "sns"

    def publish_to_target(
        self,
        target_arn: str,
        message: str,
        subject: str | None = None,
        message_attributes: dict[str, Any] | None = None,
        message_deduplication_id: str | None = None,
        message_group_id: str | None = None,
    ) -> Any:
        return self.conn.publish(
            TargetArn=target_arn,
            MessageStructure="json",
            Message=json.dumps({"default": message}),
            MessageAttributes={name: _attribute(value) for name, value in (message_attributes or {}).items()},
            **given(Subject=subject, MessageDeduplicationId=message_deduplication_id, MessageGroupId=message_group_id),
        )


class SqsHook(AwsBaseHook):
    client_type = "sqs"

    def create_queue(self, queue_name: str, attributes: dict[str, Any] | None = None) -> Any:
        return self.conn.create_queue(QueueName=queue_name, Attributes=attributes or {})

    def send_message(
        self,
        queue_url: str,
        message_body: str,
        delay_seconds: int = 0,
        message_attributes: dict[str, Any] | None = None,
        message_group_id: str | None = None,
        message_deduplication_id: str | None = None,
    ) -> Any:
        return self.conn.send_message(
            QueueUrl=queue_url,
            MessageBody=message_body,
            DelaySeconds=int(delay_seconds),
            MessageAttributes=message_attributes or {},
            **given(MessageGroupId=message_group_id, MessageDeduplicationId=message_deduplication_id),
        )


@declared
class SnsPublishOperator(AwsBaseOperator):
    template_fields = aws_template_fields("target_arn", "message", "subject", "message_attributes", *_ORDER)
    aws_hook_class = SnsHook

    target_arn: str
    message: str
    subject: str | None = None
    message_attributes: dict[str, Any] | None = None
    message_deduplication_id: str | None = None
    message_group_id: str | None = None

    def execute(self, context: Any) -> Any:
        order = (self.message_deduplication_id, self.message_group_id)
        return self.hook.publish_to_target(self.target_arn, self.message, self.subject, self.message_attributes, *order)


@declared
class SqsPublishOperator(AwsBaseOperator):
    template_fields = aws_template_fields(
        "sqs_queue", "message_content", "delay_seconds", "message_attributes", *_ORDER
    )
    aws_hook_class = SqsHook

    sqs_queue: str
    message_content: str
    message_attributes: dict[str, Any] | None = None
    delay_seconds: int = 0
    message_group_id: str | None = None
    message_deduplication_id: str | None = None

    def execute(self, context: Any) -> Any:
        message = (self.sqs_queue, self.message_content, self.delay_seconds, self.message_attributes)
        return self.hook.send_message(*message, self.message_group_id, self.message_deduplication_id)


@declared
class SqsSensor(AwsBaseOperator, BaseSensorOperator):
    template_fields = aws_template_fields("sqs_queue", "max_messages")
    aws_hook_class = SqsHook

    sqs_queue: str
    max_messages: int = 5
    num_batches: int = 1
    wait_time_seconds: int = 1
    visibility_timeout: int | None = None
    delete_message_on_reception: bool = True
    deferrable: bool = False

    def _receive(self) -> list[Any]:
        limits = given(WaitTimeSeconds=self.wait_time_seconds, VisibilityTimeout=self.visibility_timeout)
        answer = self.client.receive_message(
            QueueUrl=self.sqs_queue, MaxNumberOfMessages=int(self.max_messages), **limits
        )
        messages = list(answer.get("Messages", ()))
        if messages and self.delete_message_on_reception:
            entries = [{"Id": one["MessageId"], "ReceiptHandle": one["ReceiptHandle"]} for one in messages]
            if "Successful" not in (
                answer := self.client.delete_message_batch(QueueUrl=self.sqs_queue, Entries=entries)
            ):
                raise AirflowException(f"The messages were not deleted: {answer.get('Failed')}")
        return messages

    def poke(self, context: Any) -> bool:
        if messages := [message for _ in range(self.num_batches) for message in self._receive()]:
            context["ti"].xcom_push(key="messages", value=messages)
        return bool(messages)


AwsSnsHook = SnsHook
SQSHook = SqsHook
SQSPublishOperator = SqsPublishOperator
SQSSensor = SqsSensor
