"""Just enough of an API client to set a cluster up."""

import contextlib
import copy
import http.client
import json
import ssl
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any, Self

from .errors import TestbedError
from .pki import Identity

Json = dict[str, Any]


@dataclass(frozen=True)
class Answer:
    """A server's answer. Status 0 means that there was none, and `text` says why."""

    status: int
    text: str
    #: The `Warning` headers, joined.
    warnings: str = ""

    @property
    def ok(self) -> bool:
        """Whether the request succeeded."""
        return HTTPStatus.OK <= self.status < HTTPStatus.MULTIPLE_CHOICES

    def json(self) -> Json:
        """The body as an object."""
        body: Json = json.loads(self.text)
        return body

    @property
    def message(self) -> str:
        """A refusal's own words; empty for a success."""
        if self.ok:
            return ""
        return str(self.json().get("message")) if self.text.startswith("{") else self.text


class Client:
    """Talks to one API server as one user, on a new connection each time."""

    def __init__(self, host: str, port: int, authority: Path, user: Identity) -> None:
        self._host, self._port = host, port
        self._tls = ssl.create_default_context(cafile=authority)
        self._tls.load_cert_chain(user.certificate, user.key)
        self._kept: http.client.HTTPSConnection | None = None

    def persistent(self) -> Self:
        """A copy that keeps one connection open: faster, but for one thread only."""
        twin = copy.copy(self)
        twin._kept = self._connect()
        return twin

    def close(self) -> None:
        """Drop the kept connection. The next request makes another."""
        if self._kept:
            self._kept.close()

    def _connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(self._host, self._port, timeout=60, context=self._tls)

    def request(self, method: str, path: str, body: Json | None = None) -> Answer:
        """Send a request. A PATCH is a merge patch."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Content-Type": kind, "User-Agent": "testbed"}
        link = self._kept or self._connect()
        try:
            link.request(method, path, None if body is None else json.dumps(body), headers)
            response = link.getresponse()
            return Answer(
                response.status, response.read().decode(), response.getheader("Warning", "")
            )
        except (OSError, http.client.HTTPException) as error:
            link.close()
            return Answer(0, str(error))
        finally:
            if link is not self._kept:
                link.close()

    def get(self, path: str) -> Answer:
        """Read `path`."""
        return self.request("GET", path)

    def watch(self, path: str) -> Iterator[Json]:
        """The events of the watch at `path`, which must not be silent for a minute."""
        with contextlib.closing(self._connect()) as link:
            link.request("GET", path, headers={"User-Agent": "testbed"})
            yield from map(json.loads, link.getresponse())

    def create(self, collection: str, body: Json) -> None:
        """Create an object, unless it exists already."""
        answer = self.request("POST", collection, body)
        if not answer.ok and answer.status != HTTPStatus.CONFLICT:
            raise TestbedError(f"POST {collection} gave {answer.status}: {answer.message}")

    def patch(self, path: str, changes: Json) -> None:
        """Merge `changes` into an object."""
        answer = self.request("PATCH", path, changes)
        if not answer.ok:
            raise TestbedError(f"PATCH {path} gave {answer.status}: {answer.message}")

    def dry_run_job(self) -> Answer:
        """Ask whether a small Job would be admitted in kube-system."""
        container = {"name": "pause", "image": "registry.k8s.io/pause:3.10"}
        job = {
            "metadata": {"generateName": "testbed-"},
            "spec": {"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}},
        }
        return self.request("POST", "/apis/batch/v1/namespaces/kube-system/jobs?dryRun=All", job)
