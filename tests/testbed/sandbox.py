"""A folder, ports and processes that cannot outlive their owner."""

import os
import socket
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from signal import SIGKILL

from .errors import TestbedError

# Its input ends when the owner closes it or dies, however that happens.
JANITOR = 'read -r _; kill -s KILL -- "-$1"; rm -rf "$2" || { sleep 1; rm -rf "$2"; }'
# Short-lived servers are better off spending memory than collecting it.
GO_TUNING = {"GOGC": "400"}


class Process:
    """A program that logs to a file."""

    def __init__(self, command: Sequence[str | Path], log: Path, group: int) -> None:
        self.log = log
        with log.open("ab") as output:
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                # A bare environment keeps the caller's proxy and etcd settings out.
                env=GO_TUNING,
                process_group=group,
            )

    @property
    def pid(self) -> int:
        """Its process id."""
        return self._child.pid

    def require_running(self) -> None:
        """Fail with the end of the log if the program has exited."""
        if (status := self._child.poll()) is not None:
            tail = self.log.read_text(errors="replace")[-3000:]
            raise TestbedError(f"{self.log.stem} exited with status {status}:\n{tail}")

    def end(self, signal: int) -> None:
        """Send `signal` and wait for the exit."""
        self._child.send_signal(signal)
        self._child.wait()


class Sandbox:
    """Owns a temporary folder and a process group; a janitor removes both when the owner ends."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="testbed-"))
        self._reservations: list[socket.socket] = []
        self._processes: list[Process] = []
        lifeline, self._lifeline = os.pipe()
        # Keeps the group's id alive while the servers in it come and go.
        self._anchor = subprocess.Popen(
            ["cat"], stdin=lifeline, stdout=subprocess.DEVNULL, process_group=0
        )
        self._janitor = subprocess.Popen(
            [
                "sh",
                "-c",
                JANITOR,
                "testbed-janitor",
                str(self._anchor.pid),
                self.folder,
            ],
            stdin=lifeline,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        os.close(lifeline)

    def reserve_port(self) -> int:
        """A port that the kernel gives nobody else, even while its server is down.

        The socket stays bound but never listens, which lets a Go server bind beside it.
        """
        reservation = socket.socket()
        reservation.bind(("127.0.0.1", 0))
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservations.append(reservation)
        return int(reservation.getsockname()[1])

    def spawn(self, name: str, command: Sequence[str | Path]) -> Process:
        """Start a program that logs to `name`.log in the folder."""
        process = Process(command, self.folder / f"{name}.log", self._anchor.pid)
        self._processes.append(process)
        return process

    def close(self) -> None:
        """End every process and remove the folder."""
        for process in self._processes:
            process.end(SIGKILL)
        os.close(self._lifeline)
        self._janitor.wait()
        self._anchor.wait()
        for reservation in self._reservations:
            reservation.close()
