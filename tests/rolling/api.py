"""An API client that many threads can share without a TLS handshake for each request."""

import queue

from testbed import Answer, Client, TestbedError
from testbed.client import Json


def collection(version: str, kind: str, namespace: str | None = None) -> str:
    root = "/api/v1" if version == "v1" else f"/apis/{version}"
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"{root}{scope}/{kind.lower()}{'es' if kind.endswith('s') else 's'}"


def collection_of(manifest: Json) -> str:
    namespace = manifest["metadata"].get("namespace")
    return collection(manifest["apiVersion"], manifest["kind"], namespace)


class Api:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._idle: queue.LifoQueue[Client] = queue.LifoQueue()

    def ask(self, method: str, path: str, body: Json | None = None) -> Answer:
        """Send a request that may be refused."""
        try:
            link = self._idle.get_nowait()
        except queue.Empty:
            link = self._client.persistent()
        answer = link.request(method, path, body)
        if not answer.status:
            # The server closes connections that were idle for long.
            return self._client.request(method, path, body)
        self._idle.put(link)
        return answer

    def send(self, method: str, path: str, body: Json | None = None) -> Json:
        """Send a request that must succeed."""
        answer = self.ask(method, path, body)
        if not answer.ok:
            raise TestbedError(f"{method} {path} gave {answer.status}: {answer.message}")
        return answer.json()

    def create(self, manifest: Json) -> None:
        self.send("POST", collection_of(manifest), manifest)

    def items(self, version: str, kind: str, namespace: str) -> list[Json]:
        items: list[Json] = self.send("GET", collection(version, kind, namespace))["items"]
        return items
