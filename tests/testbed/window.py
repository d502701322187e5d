"""Opens the stale window: a policy refuses requests although its parameter's kind is served.

A server that meets a policy before the CRD of its `paramKind` remembers that the kind is missing
until its next discovery refresh. A restart does that by chance; this does it on purpose.
"""

from collections.abc import Sequence

from .api_server import DISCOVERY_REFRESH_SECONDS, ApiServer
from .client import Client
from .errors import TestbedError
from .objects import BINDINGS, POLICIES, rule
from .waiting import wait_for

POLICY = "stale-window"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
# Setting up takes a moment, and the time of a refresh is known only roughly.
MARGIN_SECONDS = 3


def open_window(
    servers: Sequence[ApiServer], group: str, resources: Sequence[str], at_least: float
) -> None:
    """Make `servers` refuse Jobs and `resources` for about `at_least` seconds or more."""
    remove_policy(servers)
    wait_for(
        f"{at_least:g} s without a discovery refresh on any server",
        lambda: all(_stays_stale(server, at_least) for server in servers),
    )
    client = servers[0].client
    _create_policy(client, group, resources)
    wait_for("the policy to miss its kind", lambda: all(_is_stale(s, group) for s in servers))
    _create_parameter(client, group)
    if not all(_is_stale(server, group) for server in servers):
        raise TestbedError("the stale window closed while it was being opened")


def remove_policy(servers: Sequence[ApiServer]) -> None:
    """Delete the window's policy, and wait until it refuses nothing."""
    for collection in (BINDINGS, POLICIES):
        servers[0].client.request("DELETE", f"{collection}/{POLICY}")
    wait_for(
        "the policy to go",
        lambda: all(POLICY not in server.client.dry_run_job().message for server in servers),
    )


def _stays_stale(server: ApiServer, seconds: float) -> bool:
    return seconds + MARGIN_SECONDS < server.seconds_to_refresh() < DISCOVERY_REFRESH_SECONDS - 1


def _is_stale(server: ApiServer, group: str) -> bool:
    return f"referenced by paramKind: '{group}/" in server.client.dry_run_job().message


def _create_policy(client: Client, group: str, resources: Sequence[str]) -> None:
    policy = {
        "failurePolicy": "Fail",
        "paramKind": {"apiVersion": f"{group}/v1", "kind": "Limit"},
        "matchConstraints": {"resourceRules": [rule(*sorted({"jobs", *resources}))]},
        "validations": [{"expression": "params.allow == true"}],
    }
    binding = {
        "policyName": POLICY,
        "paramRef": {"name": "default", "parameterNotFoundAction": "Deny"},
        "validationActions": ["Deny"],
    }
    client.create(POLICIES, {"metadata": {"name": POLICY}, "spec": policy})
    client.create(BINDINGS, {"metadata": {"name": POLICY}, "spec": binding})


def _create_parameter(client: Client, group: str) -> None:
    schema = {
        "openAPIV3Schema": {
            "type": "object",
            "properties": {"allow": {"type": "boolean"}},
        }
    }
    definition = {
        "group": group,
        "scope": "Cluster",
        "names": {"kind": "Limit", "plural": "limits"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    client.create(CRDS, {"metadata": {"name": f"limits.{group}"}, "spec": definition})
    limits = f"/apis/{group}/v1/limits"
    wait_for("the CRD to be served", lambda: client.get(f"/apis/{group}/v1").ok)
    parameter = {
        "apiVersion": f"{group}/v1",
        "kind": "Limit",
        "metadata": {"name": "default"},
    }
    client.create(limits, {**parameter, "allow": True})
