"""One real `kubectl drain`."""

import subprocess
import threading
import time

from testbed import ControlPlane, TestbedError

FLAGS = ["--force", "--ignore-daemonsets", "--delete-emptydir-data"]
# Hundreds of these run, each for seconds.
GO_TUNING = {"GOGC": "400", "GOMAXPROCS": "1"}


class Drain:
    """Its times are on the monotonic clock."""

    def __init__(self, plane: ControlPlane, node: str) -> None:
        self._node = node
        self._lines: list[str] = []
        self._ended: float | None = None
        #: When kubectl first spoke. Loading it takes seconds on a busy machine, and is no drain.
        self.began = time.monotonic()
        self._loaded = threading.Event()
        self._child = subprocess.Popen(
            [plane.program("kubectl"), "--kubeconfig", plane.kubeconfig, "drain", node, *FLAGS],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env={"HOME": str(plane.folder), **GO_TUNING},
        )
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def await_loading(self) -> None:
        self._loaded.wait()

    def ended(self) -> float | None:
        """When it succeeded, if it has."""
        if self._ended and self._child.returncode:
            raise TestbedError(f"the drain of {self._node} failed:\n{''.join(self._lines)}")
        return self._ended

    def close(self) -> None:
        self._child.kill()
        self._listener.join()

    def _listen(self) -> None:
        with self._child:
            for line in self._child.stdout or ():
                if not self._lines:
                    self.began = time.monotonic()
                    self._loaded.set()
                self._lines.append(line)
        self._ended = time.monotonic()
        self._loaded.set()
