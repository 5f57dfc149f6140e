"""Pebble, Kestra's expression language. Jinja becomes Pebble only where the two provably agree."""

from airflow2kestra.pebble.context import XCom
from airflow2kestra.pebble.expressions import Expressions
from airflow2kestra.pebble.needs import TemplateNeeds, template_needs
from airflow2kestra.pebble.scope import Scope
from airflow2kestra.pebble.syntax import Untranslatable, escape, quote

__all__ = ["Expressions", "Scope", "TemplateNeeds", "Untranslatable", "XCom", "escape", "quote", "template_needs"]
