"""What differs between Kestra 1.3 and 2, and what 1.3 accepts although its schema leaves it out.

The facts about 2 come from Kestra's migration guide and source. A schema from a 2 server takes their place.
"""

import dataclasses
from typing import Any

from airflow2kestra.check.schema.facts import CORE, FLOW, Definition, Facts, Shape

_CORE = "io.kestra.plugin.core."
_MODELS = "io.kestra.core.models."
_TEXT: Shape = {"scalars": ["string"], "dynamic": True}
_TASKS: Shape = {"items": {"kind": "task"}}
_DURATION: Shape = {"scalars": ["string"], "format": "duration"}
_ON_CHILD_FAILURE: Shape = {"scalars": ["string"], "enum": ["CONTINUE", "CANCEL", "FAIL"], "default": "FAIL"}
_RETRIES = [f"{_MODELS}tasks.retrys.{name}-2" for name in ("Constant", "Exponential", "Random")]

_UNLISTED_IN_1: dict[str, dict[str, Shape]] = {
    **{name: {"maxAttempt": {"scalars": ["integer"], "deprecated": True}} for name in _RETRIES},
    "trigger": {"minLogLevel": {"deprecated": True}},
}

_LOOP = f"use {_CORE}flow.Loop"
_KV = f"use {_CORE}kv.Get, Set or Delete"
# By the start of a definition's name.
_TYPES_GONE_IN_2 = {
    f"{_CORE}flow.ForEach": _LOOP,
    f"{_CORE}flow.Each": _LOOP,
    f"{_CORE}flow.Template": f"use {_CORE}flow.Subflow",
    f"{_CORE}debug.Echo": f"use {_CORE}log.Log, with `message`",
    f"{_CORE}state.": _KV,
    f"{_CORE}storage.LocalFiles": "use `inputFiles` and `outputFiles`",
    f"{_CORE}execution.Count": "use io.kestra.plugin.kestra.executions.Count",
    f"{_CORE}execution.Resume": "call Kestra's API",
    f"{_CORE}trigger.Toggle": "call Kestra's API",
    f"{_CORE}condition.": "use `when` or `dependsOn` on the trigger",
    "io.kestra.core.tasks.scripts.": "use a task of io.kestra.plugin.scripts",
    f"{_MODELS}flows.input.BooleanInput": "write BOOL",
    f"{_MODELS}flows.input.EnumInput": "write SELECT",
}
_INLINE = "set the values on each task"
# By a definition's name, the start of one (ending in a dot), or a kind.
_PROPERTIES_GONE_IN_2 = {
    FLOW: {"pluginDefaults": _INLINE, "taskDefaults": _INLINE, "listeners": "use `afterExecution`"},
    "task": {"pluginDefaultsRef": _INLINE},
    "trigger": {"conditions": "use `when`", "minLogLevel": "write `logLevel`", "pluginDefaultsRef": _INLINE},
    f"{_CORE}trigger.Schedule": {"scheduleConditions": "use `when`", "backfill": "start a backfill through the API"},
    f"{_CORE}trigger.Flow": {"preconditions": "use `dependsOn` and `window`", "conditions": "use `dependsOn`"},
    f"{_CORE}flow.Pause": {"delay": "write `pauseDuration`", "tasks": "put the tasks after the Pause"},
    f"{_CORE}flow.Subflow": {"outputs": "declare `outputs` in the flow that is called"},
    f"{_MODELS}tasks.retrys.": {"maxAttempt": "write `maxAttempts`"},
    f"{_MODELS}flows.input.": {"name": "write `id`", "extension": "remove it", "options": "write `values`"},
    "io.kestra.plugin.scripts.": {"runner": "use `taskRunner`"},
}
_PROPERTIES_NEW_IN_2: dict[str, dict[str, Shape]] = {
    FLOW: {"policyRefs": {"items": _TEXT}},
    "trigger": {"when": _TEXT},
    f"{_CORE}flow.Parallel": {"onChildFailure": _ON_CHILD_FAILURE},
    f"{_CORE}flow.Dag": {"onChildFailure": _ON_CHILD_FAILURE},
    f"{_CORE}trigger.Flow": {
        "dependsOn": {"items": {"ref": f"{_CORE}trigger.Flow-Dependency"}},
        "window": {"ref": f"{_CORE}trigger.Flow-Window"},
        "mode": {"scalars": ["string"], "enum": ["ALL", "ANY", "AT_LEAST"], "default": "ALL"},
        "minSatisfied": {"scalars": ["integer"]},
    },
}
_LOOP_PROPERTIES: dict[str, Shape] = {
    "values": {"dynamic": True},
    "tasks": _TASKS,
    "errors": _TASKS,
    "finally": _TASKS,
    "concurrencyLimit": {"scalars": ["integer"], "default": 1},
    "transmitFailed": {"scalars": ["boolean"], "default": True},
    "outputs": {"items": {"ref": f"{_MODELS}flows.Output"}},
    "fetchType": {"scalars": ["string"], "enum": ["AUTO", "FETCH", "STORE"], "default": "AUTO"},
}
_WINDOW = dict.fromkeys(("every", "offset", "lookback"), _DURATION) | dict.fromkeys(("from", "to", "deadline"), _TEXT)
_DEPENDENCY = dict.fromkeys(("namespace", "flowId", "when"), _TEXT) | {"states": {"items": _TEXT}, "labels": {}}

_ONLY_2 = "only Kestra 2 has it: pass `--kestra 2` if that is the server"


def on_line(facts: Facts, line: str) -> Facts:
    """Facts of 1.3 as they are on `line`. Those of 2 stay as they are."""
    if facts.line == "2":
        return facts
    one = {name: _changed(name, found, _UNLISTED_IN_1) for name, found in facts.definitions.items()}
    if line != "2":
        new = {f"{name}.{key}": _ONLY_2 for name in one for key in _for(name, one[name], _PROPERTIES_NEW_IN_2)}
        return dataclasses.replace(facts, definitions=one, removed=new | {f"{_CORE}flow.Loop": _ONLY_2})
    two: dict[str, Definition] = {}
    removed = _gone(one)
    for name, definition in one.items():
        if not name.startswith(tuple(_TYPES_GONE_IN_2)):
            two[name] = changed = _changed(name, definition, _PROPERTIES_NEW_IN_2)
            changed["properties"] = {k: v for k, v in changed["properties"].items() if f"{name}.{k}" not in removed}
            if name.startswith(CORE) and name in changed.get("types", ()):
                removed |= {alias: f"write {name}" for alias in changed["types"] if alias != name}
                changed["types"] = [name]
    _add_new_types(two)
    return dataclasses.replace(facts, definitions=two, removed=removed)


def _gone(definitions: dict[str, Definition]) -> dict[str, str]:
    gone: dict[str, str] = {}
    for name, definition in definitions.items():
        gone |= {f"{name}.{key}": remedy for key, remedy in _for(name, definition, _PROPERTIES_GONE_IN_2).items()}
        for start, remedy in _TYPES_GONE_IN_2.items():
            if name.startswith(start):
                gone |= dict.fromkeys(definition.get("types", ()), remedy)
    return gone


def _add_new_types(definitions: dict[str, Definition]) -> None:
    loop, ion = f"{_CORE}flow.Loop", f"{_MODELS}flows.input.IonInput-2"
    properties = definitions[f"{_CORE}flow.Sequential"]["properties"] | _LOOP_PROPERTIES
    definitions[loop] = {"kind": "task", "types": [loop], "required": ["id", "tasks", "values"]}
    definitions[loop]["properties"] = properties
    definitions[f"{_CORE}trigger.Flow-Dependency"] = {"properties": _DEPENDENCY}
    definitions[f"{_CORE}trigger.Flow-Window"] = {"properties": _WINDOW | {"fireOnce": {}, "onMiss": {}}}
    definitions[ion] = definitions[f"{_MODELS}flows.input.JsonInput-2"] | {"types": ["ION"]}
    flow = definitions[FLOW]["properties"]
    flow["inputs"] = {"items": {"options": [*flow["inputs"]["items"]["options"], ion]}}


def _for(name: str, definition: Definition, table: dict[str, dict[str, Any]]) -> dict[str, Any]:
    keys = [key for key in table if key in (name, definition.get("kind")) or (key[-1] == "." and name.startswith(key))]
    return {property_: value for key in keys for property_, value in table[key].items()}


def _changed(name: str, definition: Definition, table: dict[str, dict[str, Shape]]) -> Definition:
    return definition | {"properties": _for(name, definition, table) | definition["properties"]}
