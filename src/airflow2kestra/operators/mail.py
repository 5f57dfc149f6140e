"""The properties of a MailSend task."""

import re

from airflow2kestra.model.flow import Node
from airflow2kestra.model.values import Value
from airflow2kestra.operators.job import Job
from airflow2kestra.pebble.syntax import printed

MAIL = "io.kestra.plugin.email.MailSend"


def server(job: Job, conn_id: str) -> Node:
    """The SMTP server of a connection, with the defaults of Airflow's SMTP provider."""

    def field(name: str) -> str:
        return job.scope.connection_field(conn_id, name)

    def extra(name: str) -> str:
        return f"fromJson({field('extra')} ?? '{{}}').{name}"

    def off(name: str) -> str:
        return f"(({extra(name)} ?? false) | string | lower) == 'true'"

    strategy = f"({off('disable_ssl')}) ? (({off('disable_tls')}) ? 'SMTP' : 'SMTP_TLS') : 'SMTPS'"
    return {
        "type": MAIL,
        "host": printed(field("host")),
        "port": printed(f"{field('port')} ?? 465"),
        "username": printed(field("login")),
        "password": printed(field("password")),
        "transportStrategy": printed(strategy),
        "from": printed(f"{extra('from_email')} ?? {field('login')}"),
    }


def recipients(job: Job, value: Value) -> str:
    listed = re.split(r"\s*[,;]\s*", value.strip()) if isinstance(value, str) else value
    listed = sorted(listed) if isinstance(listed, set) else listed if isinstance(listed, list | tuple) else [listed]
    return ";".join(job.scope.text(one, False) for one in listed if one)
