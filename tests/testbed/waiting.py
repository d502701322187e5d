"""Waiting on conditions."""

import time
from collections.abc import Callable
from typing import TypeVar

from .errors import TestbedError

T = TypeVar("T")


def wait_for(what: str, condition: Callable[[], T], seconds: float = 180) -> T:
    """Poll until `condition` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TestbedError(f"waited {seconds:g} s in vain for {what}")
        time.sleep(0.1)
    return found
