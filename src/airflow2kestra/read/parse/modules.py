"""Runs a file as a module that nothing else can import by name, as Airflow does with DAG files and plugins."""

import os
import sys
from types import ModuleType

from airflow2kestra.read.parse.python import compiled
from airflow2kestra.read.parse.session import session

_PREFIX = "unusual_prefix_"


def run_module(path: str) -> ModuleType:
    module = ModuleType(_PREFIX + os.path.splitext(os.path.basename(path))[0])
    module.__file__ = path
    module.__package__ = dotted_name(path).rpartition(".")[0]
    sys.modules[module.__name__] = module
    with open(path, "rb") as file:
        code = compiled(file.read(), path)
    exec(code, vars(module))
    return module


def dotted_name(path: str) -> str:
    """The name by which a file would be imported."""
    folder = next((folder for folder in session.search_path if path.startswith(folder + os.sep)), os.path.dirname(path))
    return os.path.splitext(os.path.relpath(path, folder))[0].replace(os.sep, ".")


def public_name(module: str, path: str) -> str:
    return dotted_name(path) if module.startswith(_PREFIX) else module
