"""A template of names only is translated without Jinja's parser, and must come out as it does with it."""

import itertools

import pytest

from airflow2kestra.model.flow import Options
from airflow2kestra.pebble import Expressions, Untranslatable, plain
from tools.fuzz_templates import SCHEDULES, make_dag, xcom

PIECES = ["", "a b", "{", "}", "}}", "\n", "\r\n", "#", "%", "{{ ds }}", "{{ts}}", "{{ params.word }}"]
PIECES += ["{{ params.n }}", "{{ params.cfg.deep.on }}", "{{ var.value.region }}", "{{ none }}", "{{ unknown }}"]
PIECES += ["{{ ds.x }}", "{{ if }}"]


def translations(keep_newline):
    dag = make_dag("d", *SCHEDULES[0])
    dag.options["jinja_environment_kwargs"] = {"keep_trailing_newline": keep_newline}
    scope, found = Expressions(dag, Options()).scope(dag.tasks["probe"], xcom), {}
    for template in map("".join, itertools.product(PIECES, repeat=3)):
        try:
            found[template] = scope.text(template)
        except Untranslatable:
            found[template] = None
    return found


@pytest.mark.parametrize("keep_newline", [False, True])
def test_the_short_way_agrees_with_the_parser(keep_newline, monkeypatch):
    short = translations(keep_newline)
    monkeypatch.setattr(plain, "translate", lambda *_: None)
    assert short == translations(keep_newline)
    assert short["a b{{ ds }}"] == "a b{{ render(vars.ds) }}"
