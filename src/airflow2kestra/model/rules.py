"""Reads a team's own rules. See docs/rules.md."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from airflow2kestra.errors import UsageError

_KINDS = {
    "task": dict,
    "defaults": dict,
    "ignore": list,
    "templates": list,
    "returns": str,
    "differs": str,
    "exact": bool,
}


def load(paths: tuple[str, ...]) -> dict[str, dict[str, Any]]:
    """The rules by operator. A later file's rule replaces an earlier one's."""
    rules: dict[str, dict[str, Any]] = {}
    for path in paths:
        try:
            found = YAML(typ="safe").load(Path(path))
        except (YAMLError, OSError) as error:
            raise UsageError(f"--rules {path} cannot be read: {' '.join(str(error).split())}") from None
        if not isinstance(found, dict) or not all(isinstance(rule, dict) for rule in found.values()):
            raise UsageError(f"--rules {path} must map each operator's name to its rule")
        for name, rule in found.items():
            if wrong := [key for key, value in rule.items() if not isinstance(value, _KINDS.get(key, ()))]:
                raise UsageError(f"--rules {path}: {name} has a wrong `{wrong[0]}`; a rule takes {', '.join(_KINDS)}")
            if not isinstance(rule.get("task", {}).get("type"), str):
                raise UsageError(f"--rules {path}: {name} needs a `task` with a `type`")
        rules |= found
    return rules
