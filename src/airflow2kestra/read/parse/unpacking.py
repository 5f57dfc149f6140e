"""Tells a made-up sequence how long it has to be."""

import sys
from opcode import opmap

_UNPACK = opmap["UNPACK_SEQUENCE"]


def names_awaited() -> int:
    """How many names the caller of `__iter__` is unpacking into, as in `a, b = value`; 0 for a loop."""
    frame = sys._getframe(2)
    code = frame.f_code.co_code
    return code[frame.f_lasti + 1] if code[frame.f_lasti] == _UNPACK else 0
