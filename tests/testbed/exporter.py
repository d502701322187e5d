"""Reads what `admission_ready serve` serves."""

import http.client
from contextlib import closing

from .client import Answer

Samples = dict[str, float]


def get(address: str, path: str) -> Answer:
    """Over plain HTTP, and through no proxy."""
    with closing(http.client.HTTPConnection(address, timeout=60)) as link:
        try:
            link.request("GET", path)
            response = link.getresponse()
            return Answer(response.status, response.read().decode())
        except (OSError, http.client.HTTPException) as error:
            return Answer(0, str(error))


def scrape(address: str) -> Samples:
    """By name and labels, such as `verdict{verdict="ready"}`. None if nobody answers."""
    answer = get(address, "/metrics")
    lines = answer.text.splitlines() if answer.ok else []
    pairs = (line.rsplit(" ", 1) for line in lines if line and not line.startswith("#"))
    return {name.removeprefix("admission_ready_"): float(value) for name, value in pairs}


def current(samples: Samples, name: str) -> str | None:
    """The label that has the 1, of `verdict` or `upgrade_state`."""
    chosen = (key for key, value in samples.items() if key.startswith(f"{name}{{") and value == 1)
    return next((key.split('"')[1] for key in chosen), None)
