"""SQL on PostgreSQL as a JDBC task, where the plugin is sure to send what the driver did. Otherwise it is a script."""

import re

from airflow2kestra.model.flow import Node
from airflow2kestra.operators import template_files
from airflow2kestra.operators.job import Declined, Job
from airflow2kestra.operators.work import Work
from airflow2kestra.pebble.syntax import printed

QUERIES = "io.kestra.plugin.jdbc.postgresql.Queries"
_DATE = re.compile(r"\{\{ render\(vars\.\w+\)(?: \| date\w*\([^{}]*\))* \}\}")
# JDBC reads `?` and braces itself, and the plugin splits statements by rules of its own.
_READ_ON_THE_WAY = re.compile(r"[?{$\\\[`]|(?i:\b(?:begin|declare|commit|rollback|copy|function|procedure)\b)")


def queries(job: Job) -> Work:
    legacy = job.task.base_name == "PostgresOperator"
    conn_id = job.take("conn_id") or job.take("postgres_conn_id", "postgres_default" if legacy else None)
    if not job.options.native or not isinstance(conn_id, str) or "{" in conn_id or job.take("parameters"):
        raise Declined
    if job.options.connection_types.get(conn_id, "postgres" if legacy else None) != "postgres":
        raise Declined
    given = job.take("sql")
    listed = given if isinstance(given, list | tuple) else [given]
    texts = [job.scope.text(template_files.text_of(job, one, (".sql",)), name="sql").strip() for one in listed]
    if not texts or not all(texts) or any(_READ_ON_THE_WAY.search(_DATE.sub("", text)) for text in texts):
        raise Declined
    # Without autocommit all is one transaction. With it, each of a list is one, and so is a text of several.
    autocommit = job.take("autocommit")
    if autocommit and any(";" in text.rstrip(";") for text in texts):
        raise Declined
    job.ignore("split_statements", "return_last", "show_return_value_in_logs")
    node: Node = {"id": job.id, "type": QUERIES}
    for key, field in (("url", "jdbc_url"), ("username", "login"), ("password", "password")):
        node[key] = printed(job.scope.connection_field(conn_id, field))
    node |= {"transaction": False} if autocommit else {}
    node["sql"] = "\n".join([*map(_ended, texts[:-1]), texts[-1]])
    job.notes["jdbc"] = (
        "A JDBC task's session has the Kestra worker's time zone, and takes from a connection's extra only sslmode, "
        "sslrootcert, options, application_name and connect_timeout. --no-native gives scripts instead."
    )
    return Work("native", [node], node, offer=job.needs_a_script, carries={"do_xcom_push"})


def _ended(text: str) -> str:
    return f"{text}\n;" if "--" in text.rpartition("\n")[2] else text if text.endswith(";") else f"{text};"
