"""Prometheus scrapes `serve`, which has the shipped ServiceAccount and nothing else."""

import json
import re
from contextlib import closing, contextmanager

import pytest

from testbed import wait_for
from testbed.deployed import DEPLOY, NAME, Pod
from testbed.exporter import get
from testbed.objects import cordoned, drain_stuck, kubelet_at
from testbed.sandbox import Sandbox

from .audit import Audit
from .prometheus import RULES, Prometheus, promtool

STALLED = "AdmissionReadyUpgradeStalled"
DASHBOARD = DEPLOY / "grafana/dashboard.json"
SECRETS = f"/api/v1/namespaces/{NAME}/secrets"
WITHHELD = "upgrade_state|upgrade_nodes|upgrade_stalls|verdict|findings"


class Site:
    def __init__(self, plane, binary, sandbox):
        self.plane, self.pod, self.audit = plane, Pod(plane, sandbox.folder), Audit(plane)
        plane.client.create(SECRETS, {"metadata": {"name": "first-token"}})
        self.pod.issue_token(boundObjectRef={"kind": "Secret", "name": "first-token"})
        self.address = f"127.0.0.1:{sandbox.reserve_port()}"
        flags = [f"--listen={self.address}", "--interval=3s", "--timeout=8s"]
        self.process = sandbox.spawn("serve", self.pod.entered(binary, "serve", *flags))
        self.prometheus = Prometheus(sandbox, self.address)

    def until(self, what, condition):
        def holds():
            self.process.require_running()
            return condition()

        return wait_for(what, holds, 90)

    def has(self, expression):
        self.until(expression, lambda: self.prometheus.query(expression))

    def is_healthy(self):
        self.has('admission_ready_verdict{verdict="ready"} == 1')
        self.has('admission_ready_upgrade_state{state=~"idle|landed"} == 1')
        self.until("no alert", lambda: not self.prometheus.firing())

    @contextmanager
    def stalled(self):
        """Gives the alert's annotations."""
        client, minor = self.plane.client, int(self.plane.version.split(".")[1])
        with (
            drain_stuck(client, "worker"),
            kubelet_at(client, "worker", f"v1.{minor - 1}.0"),
            cordoned(client, "worker"),
        ):
            yield self.until("the alert", lambda: self.prometheus.firing().get(STALLED))


@pytest.fixture(scope="module")
def site(plane, binary):
    with closing(Sandbox()) as sandbox:
        running = Site(plane, binary, sandbox)
        yield running
        print(running.process.log.read_text())


def test_the_stall_alert_fires_and_clears(site):
    site.is_healthy()
    with site.stalled() as alert:
        assert "A cause is pdb_unsatisfiable." in alert["description"]
        site.has('admission_ready_findings{code="pdb_unsatisfiable", severity="blocker"} == 1')
        assert "default/db" in get(site.address, "/").text
        metrics = get(site.address, "/metrics").text
        promtool("check", "metrics", stdin=metrics)
        assert_every_query_finds_something(site.prometheus, metrics)
    site.is_healthy()
    assert site.audit.forbidden() == []


def assert_every_query_finds_something(prometheus, metrics):
    dashboard = json.loads(DASHBOARD.read_text())
    queries = [it["expr"] for panel in dashboard["panels"] for it in panel["targets"]]
    assert queries
    for query in queries:
        # Grafana gives a variable that has no values as empty.
        assert prometheus.query(query.replace("$cluster", "")), query
    served = set(re.findall(r"^# TYPE (\w+) gauge$", metrics, re.MULTILINE))
    for path in (DASHBOARD, RULES):
        assert set(re.findall(r"(?<!:)\badmission_ready_\w+", path.read_text())) <= served


def test_an_outage_withholds_the_state_and_keeps_the_alert(site):
    server = site.plane.servers[0]
    with site.stalled():
        # The kubelet replaces the token, and the first one ends.
        site.pod.issue_token()
        assert server.client.request("DELETE", f"{SECRETS}/first-token").ok
        server.kill()
        try:
            site.has("admission_ready_upgrade_watching == 0")
            site.has(f'absent({{__name__=~"admission_ready_({WITHHELD})"}})')
            site.has("absent(cluster:admission_ready_upgrade_stalled:max)")
            assert STALLED in site.prometheus.firing()
            assert site.prometheus.query("admission_ready_last_success_timestamp_seconds > 0")
            assert get(site.address, "/healthz").ok
        finally:
            server.start()
        site.has('admission_ready_upgrade_state{state="stalled"} == 1')
    site.is_healthy()
