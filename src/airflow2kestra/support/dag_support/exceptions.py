"""The exceptions by which task code tells the runner how a task ends."""

from __future__ import annotations

from typing import Any


class AirflowException(Exception):
    """An ordinary failure, which is retried."""


class AirflowSkipException(AirflowException):
    """Skips the task."""


class AirflowFailException(AirflowException):
    """Fails the task, with no further try."""


class AirflowSensorTimeout(AirflowException):
    """Fails a sensor, with no further try."""


class AirflowRescheduleException(AirflowException):
    """Ends this start of a sensor, which is to check again at `reschedule_date`."""

    def __init__(self, reschedule_date: Any) -> None:
        super().__init__()
        self.reschedule_date = reschedule_date


class AirflowTaskTimeout(BaseException):
    """The try ran past its `execution_timeout`. `except Exception` does not catch it."""


class AirflowTaskTerminated(BaseException):
    """The task was told to stop."""


class TaskDeferred(BaseException):
    """The task waits for a trigger, and then goes on in `method_name`."""

    def __init__(self, *, trigger: Any, method_name: str, kwargs: Any = None, timeout: Any = None) -> None:
        super().__init__()
        self.trigger, self.method_name, self.kwargs, self.timeout = trigger, method_name, kwargs, timeout


class DagRunTriggerException(AirflowException):
    """On Airflow 3, a TriggerDagRunOperator ends the task that executes it. The runner then calls `start`."""

    def __init__(self, start: Any) -> None:
        super().__init__()
        self.start = start


class TaskDeferralError(AirflowException):
    pass


class AirflowBadRequest(AirflowException):
    pass


class AirflowNotFoundException(AirflowException):
    pass


class AirflowConfigException(AirflowException):
    pass


class AirflowOptionalProviderFeatureException(AirflowException):
    pass


class TaskNotFound(AirflowNotFoundException):
    pass


class DagNotFound(AirflowNotFoundException):
    pass


class DagRunNotFound(AirflowNotFoundException):
    pass


class DagRunAlreadyExists(AirflowBadRequest):
    pass


class XComNotFound(AirflowException):
    pass


class ParamValidationError(AirflowException):
    pass


class AirflowProviderDeprecationWarning(DeprecationWarning):
    pass


class RemovedInAirflow3Warning(DeprecationWarning):
    pass
