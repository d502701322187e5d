"""Waiting on conditions."""

import time
from collections.abc import Callable

from .errors import TestbedError


def wait_for(what: str, condition: Callable[[], object], seconds: float = 180) -> None:
    """Poll until `condition` gives something true."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TestbedError(f"waited {seconds:g} s in vain for {what}")
        time.sleep(0.1)
