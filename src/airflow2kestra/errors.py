"""The one kind of error that reaches a person as a message instead of a traceback."""


class UserError(Exception):
    """Something that the person can mend. The message names the cause, and the remedy where there is one."""


class UsageError(UserError):
    """A command was called wrongly."""
