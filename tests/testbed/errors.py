"""The testbed's one error type."""


class TestbedError(Exception):
    """The control plane could not do what was asked; the text says why."""

    __test__ = False  # pytest would collect it for its name
