"""One kube-apiserver that can be stopped and started again at the same address."""

import signal
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from .client import Client
from .sandbox import Process, Sandbox
from .waiting import wait_for

# A server forgets which kinds exist this often, counted from when it began to serve.
DISCOVERY_REFRESH_SECONDS = 30


class ApiServer:
    """`client` is in system:masters, so it works before RBAC does."""

    def __init__(
        self,
        name: str,
        url: str,
        command: Sequence[str | Path],
        client: Client,
        sandbox: Sandbox,
    ) -> None:
        self.url = url
        self.client = client
        self._name = name
        self._command = command
        self._sandbox = sandbox
        self._process: Process | None = None
        self._serving_since = 0.0

    @property
    def running(self) -> bool:
        """Whether the server was started and not stopped since."""
        return self._process is not None

    def start(self, *, wait: bool = True) -> None:
        """Start the server unless it runs, and by default wait until `/readyz` is 200."""
        if self._process is None:
            self._process = self._sandbox.spawn(self._name, self._command)
            self._serving_since = 0.0
        if wait:
            # A handshake for each look would cost more than the looks.
            with closing(self.client.persistent()) as client:
                wait_for(f"{self.url} to be ready", lambda: self._is_ready(client))

    def stop(self) -> None:
        """Shut down gracefully, as the kubelet would have it."""
        self._end(signal.SIGTERM)

    def kill(self) -> None:
        """End at once, in the middle of any request."""
        self._end(signal.SIGKILL)

    def restart(self, *, wait: bool = True) -> None:
        """Kill and start."""
        self.kill()
        self.start(wait=wait)

    def seconds_to_refresh(self) -> float:
        """About how long until the server next learns of new kinds."""
        return (self._serving_since - time.monotonic()) % DISCOVERY_REFRESH_SECONDS

    def _end(self, how: int) -> None:
        if self._process:
            self._process.end(how)
            self._process = None

    def _is_ready(self, client: Client) -> bool:
        if self._process:
            self._process.require_running()
        answer = client.get("/readyz")
        if answer.status and not self._serving_since:
            self._serving_since = time.monotonic()
        return answer.ok
