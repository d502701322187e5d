"""States of the cluster that the role's tests need."""

from contextlib import contextmanager

from testbed import wait_for

ADMISSION = "/apis/admissionregistration.k8s.io/v1"
READY = [{"type": "Ready", "status": "True"}]


def add_node(client, name):
    metadata = {"name": name, "labels": {"kubernetes.io/os": "linux"}}
    client.create("/api/v1/nodes", {"metadata": metadata, "status": {"conditions": READY}})
    client.patch(f"/api/v1/nodes/{name}", {"spec": {"taints": None}})


@contextmanager
def created(client, collection, name, body):
    client.create(collection, {**body, "metadata": {**body.get("metadata", {}), "name": name}})
    try:
        yield f"{collection}/{name}"
    finally:
        client.request("DELETE", f"{collection}/{name}?gracePeriodSeconds=0")


@contextmanager
def jobs_denied(client):
    rule = {
        "apiGroups": ["batch"],
        "apiVersions": ["*"],
        "operations": ["*"],
        "resources": ["jobs"],
    }
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "false"}],
    }
    binding = {"policyName": "no-jobs", "validationActions": ["Deny"]}
    try:
        with (
            created(
                client, f"{ADMISSION}/validatingadmissionpolicies", "no-jobs", {"spec": policy}
            ),
            created(
                client,
                f"{ADMISSION}/validatingadmissionpolicybindings",
                "no-jobs",
                {"spec": binding},
            ),
        ):
            wait_for("the policy", lambda: not client.dry_run_job().ok)
            yield
    finally:
        wait_for("the policy to go", lambda: client.dry_run_job().ok)


@contextmanager
def mirror_pod_missing(client, node):
    """Makes `node` a control-plane node that shows its scheduler and not its API server."""
    role = "node-role.kubernetes.io/control-plane"
    pod = {
        "metadata": {
            "labels": {"component": "kube-scheduler", "tier": "control-plane"},
            "annotations": {"kubernetes.io/config.mirror": "1"},
        },
        "spec": {"nodeName": node, "containers": [{"name": "scheduler", "image": "scheduler"}]},
    }
    client.patch(f"/api/v1/nodes/{node}", {"metadata": {"labels": {role: ""}}})
    try:
        with created(client, "/api/v1/namespaces/kube-system/pods", f"kube-scheduler-{node}", pod):
            yield
    finally:
        client.patch(f"/api/v1/nodes/{node}", {"metadata": {"labels": {role: None}}})


@contextmanager
def drain_stuck(client, node):
    """A ready Pod on `node`, under a budget that never allows its eviction."""
    labels = {"app": "db"}
    pod = {
        "metadata": {"labels": labels},
        "spec": {"nodeName": node, "containers": [{"name": "db", "image": "db"}]},
    }
    budget = {"spec": {"minAvailable": 1, "selector": {"matchLabels": labels}}}
    counts = {"expectedPods": 1, "currentHealthy": 1, "desiredHealthy": 1, "disruptionsAllowed": 0}
    budgets = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
    with (
        created(client, "/api/v1/namespaces/default/pods", "db", pod) as pod_path,
        created(client, budgets, "db", budget) as budget_path,
    ):
        client.patch(f"{pod_path}/status", {"status": {"phase": "Running", "conditions": READY}})
        client.patch(f"{budget_path}/status", {"status": {"observedGeneration": 1, **counts}})
        yield
