"""What one run of the module asks of the server, and how many bytes it gets back."""

import contextlib
import json
import re
import select
import socket
import socketserver
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from testbed import ControlPlane, Options
from testbed.client import Json

from .measure import Run, module

#: For every control plane that is counted on. The flag replaces the testbed's own policy.
AUDITED = Options(
    audit=True,
    flags=[f"--audit-policy-file={Path(__file__).with_name('audit-policy.yml')}"],
)
ONE_NODE_OR_POD = re.compile(r"(^|,)(spec\.nodeName|metadata\.name)==?[^,=]")


@dataclass(frozen=True)
class Traffic:
    """A list counts once however many pages it has; each page is a request."""

    requests: int
    received_bytes: int
    pod_lists: int
    lists_of_all_pods: int

    def __sub__(self, other: "Traffic") -> "Traffic":
        return Traffic(
            self.requests - other.requests,
            self.received_bytes - other.received_bytes,
            self.pod_lists - other.pod_lists,
            self.lists_of_all_pods - other.lists_of_all_pods,
        )


def counted(plane: ControlPlane, *, ready: bool = True, **options: object) -> tuple[Run, Traffic]:
    """Run the module through a relay, as the user whom the audit policy logs."""
    user = plane.authority.client("counted", ["kubeadm:cluster-admins"])
    log = plane.audit_logs[0]
    earlier = log.stat().st_size
    with _relay(plane.servers[0].url) as (url, chunk_sizes):
        kubeconfig = plane.authority.write_kubeconfig(plane.folder / "counted.conf", url, user)
        run = module(plane, ready=ready, kubeconfig=str(kubeconfig), **options)
    if [server["url"] for server in run.result()["servers"]] != [url]:
        raise RuntimeError(f"the module went around the relay: {run.output}")
    events = [json.loads(line) for line in log.read_bytes()[earlier:].splitlines()]
    if not events:
        raise RuntimeError(f"{log} has none of the module's requests")
    pod_lists = [event for event in events if _starts_a_pod_list(event)]
    of_all = sum(map(_spans_the_cluster, pod_lists))
    return run, Traffic(len(events), sum(chunk_sizes), len(pod_lists), of_all)


def _parameter(event: Json, name: str) -> str:
    return str(parse_qs(urlsplit(event["requestURI"]).query).get(name, [""])[0])


def _starts_a_pod_list(event: Json) -> bool:
    return (
        event["verb"] in ("list", "watch")
        and event["objectRef"]["resource"] == "pods"
        and not _parameter(event, "continue")
    )


def _spans_the_cluster(event: Json) -> bool:
    """Any other selector may leave out next to nothing, so it is no excuse."""
    narrowed = ONE_NODE_OR_POD.search(_parameter(event, "fieldSelector"))
    return not (event["objectRef"].get("namespace") or narrowed)


@contextlib.contextmanager
def _relay(server_url: str) -> Iterator[tuple[str, list[int]]]:
    """Gives a URL that leads to the server, and the size of each chunk that came back."""
    server, chunk_sizes = urlsplit(server_url), []

    class Forward(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with (
                socket.create_connection((server.hostname, server.port or 443)) as upstream,
                contextlib.suppress(ConnectionError),
            ):
                peers = {self.request: upstream, upstream: self.request}
                for end in peers:
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while True:
                    for source in select.select(list(peers), [], [])[0]:
                        if not (chunk := source.recv(1 << 16)):
                            return
                        if source is upstream:
                            chunk_sizes.append(len(chunk))
                        peers[source].sendall(chunk)

    class Relay(socketserver.ThreadingTCPServer):
        request_queue_size = socket.SOMAXCONN

    with Relay(("127.0.0.1", 0), Forward) as relay:
        threading.Thread(target=relay.serve_forever, args=[0.05]).start()
        try:
            yield f"https://127.0.0.1:{relay.server_address[1]}", chunk_sizes
        finally:
            relay.shutdown()
