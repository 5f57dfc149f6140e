"""Jinja, set up as Airflow sets it up."""

from __future__ import annotations

from functools import cache
from typing import Any, Callable

from . import _kestra

_FORMATS = {"ds": "%Y-%m-%d", "ds_nodash": "%Y%m%d", "ts_nodash": "%Y%m%dT%H%M%S"}


def _filter(spell: Callable[[Any], str]) -> Callable[[Any], Any]:
    return lambda moment: None if moment is None else spell(moment)


def _formatted(pattern: str) -> Callable[[Any], Any]:
    return _filter(lambda moment: moment.strftime(pattern))


@cache
def _environment(dag: Any) -> Any:
    import jinja2
    from jinja2.nativetypes import NativeEnvironment
    from jinja2.sandbox import SandboxedEnvironment

    class Text(SandboxedEnvironment):
        def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
            # Unlike Jinja, Airflow lets a template read `_private` attributes.
            return not jinja2.sandbox.is_internal_attribute(obj, attr)

    class Native(Text, NativeEnvironment):
        pass

    options = {
        "loader": jinja2.FileSystemLoader([_kestra.WORKING_DIR / name for name in (*dag.template_searchpath, ".")]),
        "undefined": dag.template_undefined or jinja2.StrictUndefined,
        "extensions": ["jinja2.ext.do"],
        **(dag.jinja_environment_kwargs or {}),
    }
    environment = (Native if dag.render_template_as_native_obj else Text)(**options)
    environment.filters.update({name: _formatted(pattern) for name, pattern in _FORMATS.items()})
    environment.filters["ts"] = _filter(lambda moment: moment.isoformat())
    environment.filters["ts_nodash_with_tz"] = _filter(lambda at: at.isoformat().replace("-", "").replace(":", ""))
    environment.filters.update(dag.user_defined_filters or {})
    environment.globals.update(dag.user_defined_macros or {})
    return environment


def render(text: str, context: Any, is_file: bool = False) -> Any:
    """The text, or the file that it names, rendered in the task's context."""
    environment = _environment(context["dag"])
    result = (environment.get_template(text) if is_file else environment.from_string(text)).render(context)
    if isinstance(result, environment.undefined):
        str(result)  # a native template gives back an undefined name as it is, and this raises for it
    return result


vars(render).update(requires=("jinja2",), environment=_environment)
