"""`airflow2kestra assess PATH...`"""

import argparse

from airflow2kestra import pipeline
from airflow2kestra.cli.migrate import add_arguments, run_with

__all__ = ["add_arguments", "run"]


def run(args: argparse.Namespace) -> int:
    return run_with(pipeline.assess, args)
