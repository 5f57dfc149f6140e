import pytest
import yaml

from airflow2kestra.agent import flowtext

FLOW = """\
id: etl
namespace: a.b

tasks:
  - id: graph
    type: io.kestra.plugin.core.flow.Dag
    tasks:
      - task:
          id: inner
          type: io.kestra.plugin.core.execution.Fail
          errorMessage: |
            one

            two
        dependsOn: [other]

  # Mine.
  - id: last
    type: io.kestra.plugin.core.execution.Fail

triggers:
  - id: last
    type: io.kestra.plugin.core.trigger.Schedule
"""


def replaced(text, task_id):
    return flowtext.replace(
        text, flowtext.locate(text, task_id), f"id: {task_id}\ntype: x.Log\nmessage: |\n  a\n\n  b\n"
    )


def test_a_task_is_replaced_and_the_trigger_of_its_name_is_not():
    new = f"  {flowtext.MARK}\n  - id: last\n    type: x.Log\n    message: |\n      a\n\n      b\n"
    assert replaced(FLOW, "last") == FLOW.replace("  - id: last\n    type: io.kestra.plugin.core.execution.Fail\n", new)


def test_an_entry_of_a_dag_keeps_its_dependencies():
    text = replaced(FLOW, "inner")
    task = {"id": "inner", "type": "x.Log", "message": "a\n\nb\n"}
    assert yaml.safe_load(text)["tasks"][0]["tasks"] == [{"task": task, "dependsOn": ["other"]}]
    assert f"      {flowtext.MARK}\n      - task:\n" in text


@pytest.mark.parametrize("task_id", ["inner", "last"])
def test_a_second_replacement_adds_no_second_mark(task_id):
    once = replaced(FLOW, task_id)
    assert replaced(once, task_id) == once


@pytest.mark.parametrize("present", ["", "variables:\n  a: b\n\n", "variables: {a: b}\n\n", "variables:\n    a: b\n"])
def test_variables_are_added_however_the_section_is_written(present):
    text = flowtext.declare(FLOW.replace("\ntasks:\n", f"\n{present}tasks:\n"), "variables", {"ds": "{{ x }}"})
    assert yaml.safe_load(text) == yaml.safe_load(FLOW) | {
        "variables": {"ds": "{{ x }}"} | ({"a": "b"} if present else {})
    }
    assert "# Mine." in text


@pytest.mark.parametrize("present", ["inputs:\n  - id: a\n    type: INT\n\n", "inputs:\n- id: a\n  type: INT\n"])
def test_inputs_are_added_after_those_there(present):
    text = flowtext.declare(FLOW.replace("\ntasks:\n", f"\n{present}tasks:\n"), "inputs", [{"id": "b", "type": "JSON"}])
    assert yaml.safe_load(text)["inputs"] == [{"id": "a", "type": "INT"}, {"id": "b", "type": "JSON"}]
