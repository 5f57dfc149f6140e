"""Functions that had an interpreter of their own. The Kestra task is that interpreter, so they are just called."""

from __future__ import annotations

import os
from collections.abc import Container, Sequence
from typing import Any

from ..exceptions import AirflowException, AirflowSkipException
from .branch import BranchMixIn
from .python import PythonOperator


class _IsolatedOperator(PythonOperator):
    def __init__(
        self,
        *,
        string_args: Sequence[str] | None = None,
        env_vars: dict[str, str] | None = None,
        skip_on_exit_code: Any = None,
        use_dill: bool = False,
        serializer: str | None = None,
        expect_airflow: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.string_args = string_args or []
        self.env_vars = env_vars or {}
        self.skip_on_exit_code = skip_on_exit_code if isinstance(skip_on_exit_code, Container) else [skip_on_exit_code]

    def execute_callable(self) -> Any:
        os.environ.update(self.env_vars)
        getattr(self.python_callable, "__globals__", {})["virtualenv_string_args"] = list(map(str, self.string_args))
        # Airflow saw only the other interpreter's exit code, so no exception skips the task or prevents a retry.
        try:
            return super().execute_callable()
        except SystemExit as error:
            if not error.code:
                return None
            ending = AirflowSkipException if error.code in self.skip_on_exit_code else AirflowException
            raise ending(f"The function exited with code {error.code}") from None
        except AirflowException as error:
            raise AirflowException(str(error)) from error


class PythonVirtualenvOperator(_IsolatedOperator):
    def __init__(
        self,
        *,
        requirements: Any = None,
        python_version: Any = None,
        system_site_packages: bool = True,
        venv_cache_path: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.requirements, self.python_version = requirements or [], python_version


class ExternalPythonOperator(_IsolatedOperator):
    def __init__(self, *, python: str | None = None, expect_pendulum: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.python = python


class BranchPythonVirtualenvOperator(PythonVirtualenvOperator, BranchMixIn):
    def execute(self, context: Any) -> Any:
        return self.do_branch(context, super().execute(context))


class BranchExternalPythonOperator(ExternalPythonOperator, BranchMixIn):
    def execute(self, context: Any) -> Any:
        return self.do_branch(context, super().execute(context))
