"""Publishing to SNS and SQS."""

from __future__ import annotations

import json
from typing import Any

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


AwsSnsHook = SnsHook
SQSHook = SqsHook
SQSPublishOperator = SqsPublishOperator
