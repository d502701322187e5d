"""A control plane that outlives the command that started it, found again by its state folder."""

import contextlib
import json
import os
import shutil
import signal
import socket
import sys
from pathlib import Path

from . import protocol
from .client import Json
from .control_plane import ControlPlane, Options
from .errors import TestbedError

SOCKET = "testbed.sock"
KUBECONFIG = "admin.conf"


def up(state: Path, options: Options, lifetime: int) -> object:
    """Start a control plane for at most `lifetime` seconds, replacing any that `state` holds."""
    state.mkdir(parents=True, exist_ok=True)
    down(state)
    reader, writer = os.pipe()
    if os.fork() == 0:
        try:
            _detach()
            _serve(state, options, lifetime, writer)
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as news:
        return _result(news.readline())


def down(state: Path) -> None:
    """End the control plane in `state`, if there is one, and wait until it is gone."""
    with contextlib.suppress(OSError), _connect(state) as link:
        link.shutdown(socket.SHUT_WR)
        link.recv(1)
    _forget(state)


def call(state: Path, request: Json) -> object:
    """Send one request of the protocol."""
    try:
        with _connect(state) as link, link.makefile("rw") as stream:
            print(json.dumps(request), file=stream, flush=True)
            return _result(stream.readline())
    except OSError as error:
        raise TestbedError(f"no control plane is up in {state}: {error}") from error


def _result(line: str) -> object:
    answer = json.loads(line or '{"error": "the control plane ended"}')
    if "error" in answer:
        raise TestbedError(answer["error"])
    return answer["ok"]


def _connect(state: Path) -> socket.socket:
    link = socket.socket(socket.AF_UNIX)
    # A socket's path may be only about 100 bytes long, so it is always relative.
    with contextlib.chdir(state):
        link.connect(SOCKET)
    return link


def _forget(state: Path) -> None:
    for name in (SOCKET, KUBECONFIG):
        (state / name).unlink(missing_ok=True)


def _detach() -> None:
    os.setsid()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)


def _serve(state: Path, options: Options, lifetime: int, news: int) -> None:
    for ending in (signal.SIGALRM, signal.SIGTERM):
        signal.signal(ending, lambda *_: sys.exit())
    signal.alarm(lifetime)
    with contextlib.ExitStack() as stack:
        try:
            plane = stack.enter_context(ControlPlane(options))
        except Exception as error:  # noqa: BLE001 - only the waiting parent can show it
            os.write(news, json.dumps({"error": str(error)}).encode() + b"\n")
            return
        stack.callback(_forget, state)
        shutil.copy(plane.kubeconfig, state / KUBECONFIG)
        listener = socket.socket(socket.AF_UNIX)
        with contextlib.chdir(state):
            listener.bind(SOCKET)
        listener.listen()
        description = {**plane.describe(), "kubeconfig": str(state / KUBECONFIG)}
        os.write(news, json.dumps({"ok": description}).encode() + b"\n")
        while True:
            link, _ = listener.accept()
            # No request means `down`, which sees the link close once all is cleaned up.
            if not (line := link.makefile().readline()):
                stack.close()
                return
            with link, contextlib.suppress(BrokenPipeError):
                link.sendall(protocol.reply(plane, line).encode() + b"\n")
