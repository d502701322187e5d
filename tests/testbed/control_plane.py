"""etcd, API servers and, on request, controllers, set up as kubeadm would."""

import json
import signal
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from . import window
from .api_server import ApiServer
from .client import Client, Json
from .pki import Authority, rsa_key
from .programs import program, server_release
from .sandbox import Sandbox
from .waiting import wait_for

LOOPBACK = "127.0.0.1"
# On loopback, so that the server's calls to webhook Services never leave the machine.
SERVICE_RANGE = "127.96.0.0/16"
SERVICE_NAMES = [
    "kubernetes",
    "kubernetes.default",
    "kubernetes.default.svc",
    "kubernetes.default.svc.cluster.local",
    "127.96.0.1",
]
ADMINS = "kubeadm:cluster-admins"
MUTATING_POLICY_API = {32: "v1alpha1", 33: "v1alpha1", 34: "v1beta1", 35: "v1beta1"}
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "None", "users": ["system:apiserver"]}, {"level": "Request"}],
}


@dataclass(frozen=True)
class Options:
    """What to start."""

    #: `1.33` or `1.33.4`; by default that of `KUBEBUILDER_ASSETS`, else `KUBERNETES_VERSION`.
    version: str | None = None
    servers: int = 1
    #: Instead of `servers`, one at each of these addresses, all on one port and listed in the
    #: `kubernetes` Service. For use in a network namespace of the caller's own.
    addresses: Sequence[str] = ()
    #: One more server, of this version, as in the middle of an upgrade.
    another_version: str | None = None
    #: Log every request, with its body, to `audit_logs`.
    audit: bool = False
    #: The controller-manager's controllers, such as `job` and `disruption`.
    controllers: Sequence[str] = ()
    scheduler: bool = False
    #: More flags for every API server.
    flags: Sequence[str] = ()
    #: In bytes; 0 is etcd's default.
    etcd_quota: int = 0


class ControlPlane:
    """A running control plane. Close it, or use it in `with`; it also ends with its process."""

    def __init__(self, options: Options | None = None) -> None:
        self._options = options or Options()
        self.version = server_release(self._options.version)
        # Which version of that API is served differs from release to release.
        minor = 0 if self._options.another_version else int(self.version.split(".")[1])
        self._mutating_api = "v1" if minor >= 36 else MUTATING_POLICY_API.get(minor)
        self._windows = 0
        self.servers: list[ApiServer] = []
        self.audit_logs: list[Path] = []
        self._sandbox = Sandbox()
        self.folder = self._sandbox.folder
        self.kubeconfig = self.folder / "admin.conf"
        try:
            self._start()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End every process and remove every file."""
        self._sandbox.close()

    @property
    def client(self) -> Client:
        """An all-powerful client of the first server."""
        return self.servers[0].client

    def program(self, name: str) -> Path:
        """The path of `kubectl`, `kubeadm` or another program of this version."""
        return program(name, self._options.version)

    def kubeconfig_for(self, user: str, groups: Sequence[str] = ()) -> Path:
        """A kubeconfig for the first server with a new client certificate."""
        identity = self.authority.client(user, groups)
        path = self.folder / f"{user.replace(':', '-')}.conf"
        return self.authority.write_kubeconfig(path, self.servers[0].url, identity)

    def open_window(self, resources: Sequence[str] = ("pods",), at_least: float = 12) -> None:
        """Make the running servers refuse Jobs and `resources` until each heals by itself.

        That takes from about `at_least` to 30 seconds. The policy is named `stale-window`.
        """
        self._windows += 1
        group = f"window{self._windows}.example.com"
        window.open_window(self._running_servers(), group, resources, at_least)

    def close_window(self) -> None:
        """Remove the window's policy instead of waiting for the servers to heal."""
        window.remove_policy(self._running_servers())

    def stop_etcd(self) -> None:
        """Leave the API servers without storage."""
        self._etcd.end(signal.SIGTERM)

    def start_etcd(self) -> None:
        """Start etcd, with its data if it ran before."""
        self._etcd = self._sandbox.spawn("etcd", self._etcd_command)

    def start_component(self, name: str, *flags: str) -> None:
        """Start `kube-controller-manager` or `kube-scheduler`, as its own user."""
        kubeconfig = self.kubeconfig_for(f"system:{name}")
        common = [
            f"--kubeconfig={kubeconfig}",
            "--secure-port=0",
            "--leader-elect=false",
        ]
        self._sandbox.spawn(name, [self.program(name), *common, *flags])

    def describe(self) -> Json:
        """What another process needs in order to use the cluster."""
        return {
            "version": self.version,
            "folder": str(self.folder),
            "kubeconfig": str(self.kubeconfig),
            "kubectl": str(self.program("kubectl")),
            "servers": [server.url for server in self.servers],
            "etcd": self._etcd_url,
            "ca_certificate": str(self.authority.identity.certificate),
            "ca_key": str(self.authority.identity.key),
            "admin_certificate": str(self.admin.certificate),
            "admin_key": str(self.admin.key),
            "audit_logs": [str(log) for log in self.audit_logs],
            "mutating_policy_api": self._mutating_api,
        }

    def _running_servers(self) -> list[ApiServer]:
        return [server for server in self.servers if server.running]

    def _start(self) -> None:
        self._etcd_url = self._prepare_etcd()
        self.start_etcd()
        self.authority = Authority(self.folder / "pki")
        self._superuser = self.authority.client("kubernetes-super-admin", ["system:masters"])
        flags = self._shared_flags(self._etcd_url)
        if self._options.addresses:
            port = self._sandbox.reserve_port()
            places = [(address, port) for address in self._options.addresses]
        else:
            places = [
                (LOOPBACK, self._sandbox.reserve_port()) for _ in range(self._options.servers)
            ]
        for address, port in places:
            self._add_server(address, port, flags, self._options.version).start(wait=False)
        self.admin = self.authority.client("kubernetes-admin", [ADMINS], rsa_key())
        self.authority.write_kubeconfig(self.kubeconfig, self.servers[0].url, self.admin)
        for server in self.servers:
            server.start()
        if version := self._options.another_version:
            places.append((LOOPBACK, self._sandbox.reserve_port()))
            self._add_server(*places[-1], flags, version).start()
        self._bootstrap(places)
        self._start_controllers()

    def _prepare_etcd(self) -> str:
        clients, peers = (f"http://{LOOPBACK}:{self._sandbox.reserve_port()}" for _ in range(2))
        self._etcd_command: list[str | Path] = [
            self.program("etcd"),
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--quota-backend-bytes={self._options.etcd_quota}",
            "--unsafe-no-fsync",
        ]
        return clients

    def _shared_flags(self, etcd_url: str) -> list[str]:
        signer = self.authority.client("service-accounts")
        flags = [
            f"--etcd-servers={etcd_url}",
            f"--client-ca-file={self.authority.identity.certificate}",
            f"--service-account-key-file={signer.key}",
            f"--service-account-signing-key-file={signer.key}",
            "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
            f"--service-cluster-ip-range={SERVICE_RANGE}",
            # Endpoints may not hold a loopback address.
            f"--endpoint-reconciler-type={'lease' if self._options.addresses else 'none'}",
            "--authorization-mode=Node,RBAC",
            "--enable-admission-plugins=NodeRestriction",
            "--allow-privileged",
            "--profiling=false",
        ]
        if self._mutating_api:
            flags += [
                "--feature-gates=MutatingAdmissionPolicy=true",
                f"--runtime-config=admissionregistration.k8s.io/{self._mutating_api}=true",
            ]
        if self._options.audit:
            policy = self.folder / "audit-policy.json"
            policy.write_text(json.dumps(AUDIT_POLICY))
            flags.append(f"--audit-policy-file={policy}")
        return [*flags, *self._options.flags]

    def _add_server(
        self, address: str, port: int, flags: Sequence[str], version: str | None
    ) -> ApiServer:
        name = f"kube-apiserver-{len(self.servers)}"
        serving = self.authority.server(name, [*SERVICE_NAMES, "localhost", address])
        command: list[str | Path] = [
            program("kube-apiserver", version),
            f"--bind-address={address}",
            f"--advertise-address={address}",
            f"--secure-port={port}",
            f"--tls-cert-file={serving.certificate}",
            f"--tls-private-key-file={serving.key}",
            *flags,
        ]
        if self._options.audit:
            self.audit_logs.append(self.folder / f"{name}.audit")
            command.append(f"--audit-log-path={self.audit_logs[-1]}")
        host = f"[{address}]" if ":" in address else address
        client = Client(address, port, self.authority.identity.certificate, self._superuser)
        self.servers.append(
            ApiServer(name, f"https://{host}:{port}", command, client, self._sandbox)
        )
        return self.servers[-1]

    def _bootstrap(self, places: Sequence[tuple[str, int]]) -> None:
        """Do what kubeadm and the ServiceAccount controller would."""
        binding = {
            "metadata": {"name": ADMINS},
            "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "Group", "name": ADMINS}],
        }
        self.client.create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding)
        for namespace in ("default", "kube-system"):
            self.client.create("/api/v1/namespaces", {"metadata": {"name": namespace}})
            accounts = f"/api/v1/namespaces/{namespace}/serviceaccounts"
            self.client.create(accounts, {"metadata": {"name": "default"}})
        admins = [Client(*at, self.authority.identity.certificate, self.admin) for at in places]
        wait_for("the admin's rights", lambda: all(a.dry_run_job().ok for a in admins))

    def _start_controllers(self) -> None:
        if self._options.controllers:
            self.start_component(
                "kube-controller-manager",
                f"--controllers={','.join(self._options.controllers)}",
                "--use-service-account-credentials",
            )
        if self._options.scheduler:
            self.start_component("kube-scheduler")
