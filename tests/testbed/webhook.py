"""A validating webhook on loopback that admits everything, and records what it was asked."""

import base64
import json
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .client import Json
from .control_plane import LOOPBACK, ControlPlane
from .objects import ADMISSION, created, dry_run_eviction, in_force, rule
from .pki import Identity


@contextmanager
def eviction_webhook(plane: ControlPlane, name: str, pod: str) -> Iterator[list[Json]]:
    """Gives the requests that come once the webhook is seen to get the eviction of `pod`."""
    requests: list[Json] = []

    def is_called() -> bool:
        before = len(requests)
        dry_run_eviction(plane.client, pod)
        called = len(requests) > before
        del requests[before:]
        return called

    with _serving(plane.authority.server(name, [LOOPBACK]), requests) as url:
        authority = base64.b64encode(plane.authority.identity.certificate.read_bytes()).decode()
        webhook = {
            "name": name,
            "clientConfig": {"url": url, "caBundle": authority},
            "rules": [rule("pods/eviction")],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }
        collection = f"{ADMISSION}/validatingwebhookconfigurations"
        configuration = created(plane.client, collection, name, {"webhooks": [webhook]})
        with in_force("the webhook", configuration, is_called):
            yield requests


@contextmanager
def _serving(identity: Identity, requests: list[Json]) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = review.pop("request")
            requests.append(request)
            review["response"] = {"uid": request["uid"], "allowed": True}
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(review).encode())

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(identity.certificate, identity.key)
    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"https://{LOOPBACK}:{server.server_port}"
        finally:
            server.shutdown()
