"""Measures releases of Kubernetes into src/releases/.

It rewrites what the real programs can tell, and leaves a file's other sections as they are.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

from testbed import ControlPlane, Options, TestbedError, program
from testbed.programs import TABLES, described_release, minor_of

Json = dict[str, Any]

ADDRESSES = ("192.0.2.1", "192.0.2.2")
ISOLATED = [sys.executable, "-m", "testbed.isolate", ADDRESSES[0], "--"]

# With these, each program reads its gates, lists its flags, and then fails validation.
STOPS = {
    "kube-apiserver": [f"--advertise-address={ADDRESSES[0]}", "--cert-dir=certificates"],
    "kube-controller-manager": ["--kubeconfig=/none", "--secure-port=0"],
    "kube-scheduler": ["--kubeconfig=/none", "--secure-port=0"],
    "kubelet": ["--event-qps=-1"],
    "kube-proxy": ["--conntrack-min=-1"],
}
SWITCHES = {"AllAlpha", "AllBeta"}
# kubeadm mounts these only on a host that has them.
TRUST_STORES = [
    "etc/ca-certificates",
    "etc/pki/ca-trust",
    "etc/pki/tls/certs",
    "usr/local/share/ca-certificates",
    "usr/share/ca-certificates",
]


class Programs:
    """One release's programs, run in a scratch folder with no way to the host's network."""

    def __init__(self, version: str, folder: Path) -> None:
        self.minor = minor_of(version)
        self.version = version
        self.folder = folder

    def run(self, name: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Run to the end, with both streams in `stdout`."""
        return subprocess.run(
            [*ISOLATED, str(program(name, self.version)), *arguments],
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
            check=False,
        )

    def validate(self, component: str, *flags: str) -> str:
        """What a component says until it stops at validation."""
        return self.run(component, *STOPS[component], *flags).stdout

    def kubeadm(self, *arguments: str) -> str:
        """The output of a kubeadm command that must succeed."""
        done = self.run("kubeadm", *arguments)
        if done.returncode:
            sys.exit(f"kubeadm {self.version} {' '.join(arguments)}: {done.stdout}")
        return done.stdout


def matches(pattern: str, text: str) -> list[str]:
    """All matches, sorted. None means that the program's wording has changed."""
    return sorted(set(re.findall(pattern, text))) or sys.exit(f"no {pattern} in: {text[-2000:]}")


def ask_server(release: str) -> tuple[set[str], dict[str, list[str]]]:
    """The gates, and the resources of each group version, of a server with everything on."""
    # StorageVersionAPI holds up the server's first writes, which ends it on a busy host.
    # Older servers refuse to start with the proxy and without it.
    off = "StorageVersionAPI=false,UnknownVersionInteroperabilityProxy=false"
    switches = f"AllAlpha=true,AllBeta=true,{off}"
    everything = ["--runtime-config=api/all=true", f"--feature-gates={switches}"]
    with ControlPlane(Options(version=release, flags=everything)) as plane:
        get = plane.client.get
        gates = matches(r'kubernetes_feature_enabled\{name="(\w+)"', get("/metrics").text)
        served = {}
        for version in ["v1", *matches(r'"groupVersion":\s*"([^"]+)"', get("/apis").text)]:
            answer = get("/api/v1" if version == "v1" else f"/apis/{version}")
            names = (resource["name"] for resource in answer.json()["resources"])
            served[version] = sorted(name for name in names if "/" not in name)
    return set(gates), served


def judge_gates(programs: Programs, component: str, names: set[str]) -> dict[str, str]:
    """The state of each gate that a component knows. Each run sets all that are still in doubt."""
    states = dict.fromkeys(sorted(names), "free")
    for value, other in (("false", "true"), ("true", "false")):
        for _ in names:
            entries = ",".join(f"{name}={value}" for name in states if states[name] == "free")
            said = programs.validate(component, "-v=1", f"--feature-gates={entries}")
            unknown = set(re.findall(r"unrecognized feature gate: (\w+)", said))
            locked = re.findall(r"cannot set feature gate (\w+) to \w+, feature is locked", said)
            if not (unknown or locked):
                break
            states |= dict.fromkeys(locked, f"locked_{other}")
            states = {name: state for name, state in states.items() if name not in unknown}
    return states


def date_gates(programs: Programs, known: dict[str, str]) -> dict[str, int]:
    """The first minor under whose emulation each of the newer gates is taken."""
    newest = int(programs.minor.split(".")[1])
    oldest = max(newest - 3, 31)
    if oldest >= newest:
        return {}
    old = json.loads((TABLES / f"1.{oldest}.json").read_text())["gates"]["known"]
    since = {name: oldest for name in known if name not in old}
    entries = ",".join(f"{name}={state == 'locked_true'}" for name, state in known.items())
    for minor in range(oldest, newest):
        flags = [f"--emulated-version=1.{minor}", f"--feature-gates={entries}"]
        said = programs.validate("kube-apiserver", *flags)
        since |= dict.fromkeys(matches(r"gate (\w+) to \w+, feature is PreAlpha", said), minor + 1)
    return dict(sorted(since.items()))


def find_needs(programs: Programs, known: dict[str, str]) -> set[tuple[str, str]]:
    """Each gate with one that it needs, wherever the first can be on and the second off."""
    free = [name for name, state in known.items() if state == "free"]
    needs: set[tuple[str, str]] = set()
    # Any two positions differ in some bit, so some run has the one on and the other off.
    for bit in range(len(free).bit_length()):
        for on in (0, 1):
            entries = ",".join(f"{name}={at >> bit & 1 == on}" for at, name in enumerate(free))
            said = programs.validate("kubelet", f"--feature-gates={entries}")
            unmet = r"(\w+) is enabled, but depends on features that are disabled: \[([\w ]+)\]"
            needs |= {(gate, it) for gate, off in re.findall(unmet, said) for it in off.split()}
    return needs


def measure_dependencies(programs: Programs, known: dict[str, str], read: Json) -> Json:
    """Keeps from `read` what no run shows: needs that a lock hides, and unlisted defaults."""
    needs = find_needs(programs, known) | {
        (gate, need)
        for gate in read.keys() & known.keys()
        for need in read[gate].get("needs", [])
        if known[gate] == "locked_false" or known.get(need) == "locked_true"
    }
    said = programs.run("kubelet", "--help").stdout
    # A gate's second mention holds under another --min-compatibility-version.
    listed = reversed(re.findall(r"(\w+)=true\|false \((ALPHA|BETA) - default=(\w+)", said))
    staged = {
        name: {"default": default == "true", "follows": f"All{stage.title()}"}
        for name, stage, default in listed
    }
    dependencies: Json = {}
    for name in sorted({name for pair in needs for name in pair}):
        unlisted = {"default": read.get(name, {}).get("default", True)}
        needed = sorted(need for gate, need in needs if gate == name)
        dependencies[name] = staged.get(name, unlisted) | ({"needs": needed} if needed else {})
    return dependencies


def measure_gates(programs: Programs, names: set[str], read: Json) -> Json:
    """The metrics name the API server's gates; `--help` adds any that only another program has."""
    for component in STOPS:
        names |= set(matches(r"(\w+)=true\|false \(", programs.run(component, "--help").stdout))
    states = {component: judge_gates(programs, component, names - SWITCHES) for component in STOPS}
    known: dict[str, str] = {}
    for component, gates in states.items():
        for name, state in gates.items():
            if known.setdefault(name, state) != state:
                sys.exit(f"{component} locks {name} differently, which the tables cannot hold")
    holders = {name: [each for each in STOPS if name in states[each]] for name in sorted(known)}
    prefixed = "--feature-gates=kube:AllBeta=false"
    return {
        "complete": True,
        "take_kube_prefix": [
            each for each in STOPS if "unrecognized" not in programs.validate(each, prefixed)
        ],
        "only_in": {name: some for name, some in holders.items() if len(some) < len(STOPS)},
        "known": dict(sorted(known.items())),
        "emulated_since": date_gates(programs, known),
        "dependencies": measure_dependencies(programs, known, read["dependencies"]),
    }


def complete(names: Iterable[str]) -> Json:
    """A list from which nothing is missing."""
    return {"complete": True, "known": sorted(names)}


def measure_flags(programs: Programs, component: str) -> Json:
    """`-v=1` lists hidden flags too."""
    return complete(matches(r"FLAG: --([\w-]+)=", programs.validate(component, "-v=1")))


def measure_plugins(programs: Programs) -> Json:
    """The admission plugins, from `--help`."""
    said = programs.run("kube-apiserver", "--help").stdout
    listed = matches(r"Comma-delimited list of admission plugins: ([\w, ]+)\.", said)
    return complete(listed[0].split(", "))


def measure_runtime_config(programs: Programs, served: Iterable[str]) -> Json:
    """Offers the API server every group version whose Go package it holds."""
    binary = program("kube-apiserver", programs.version).read_bytes()
    packages = re.findall(rb"k8s\.io/(?:api|[a-z-]+/pkg/apis)/([a-z]+)/(v\d[a-z\d]*)\.", binary)
    groups = {each.split(".")[0]: each.split("/")[0] for each in served if "." in each}
    keys = {each for each in served if "/" in each}
    for package, version in ((a.decode(), b.decode()) for a, b in set(packages)):
        names = [groups[package]] if package in groups else [package, f"{package}.k8s.io"]
        keys |= {f"{name}/{version}" for name in names}
    signer = programs.folder / "certificates" / "apiserver.key"
    # The missing file ends the start after --runtime-config is applied and before etcd is dialled.
    start = [
        "--etcd-servers=http://127.0.0.1:1",
        "--service-account-issuer=https://issuer",
        f"--service-account-key-file={signer}",
        f"--service-account-signing-key-file={signer}",
        "--encryption-provider-config=/none",
    ]
    for _ in range(len(keys)):
        said = programs.validate("kube-apiserver", *start, f"--runtime-config={','.join(keys)}")
        if unknown := re.search(r"unknown api groups ([\w./,]+)", said):
            refused = set(unknown[1].split(","))
            keys = {key for key in keys if not {key, key.split("/")[0]} & refused}
        elif version := re.search(r"group version (\S+) that has not been registered", said):
            keys.remove(version[1])
        else:
            matches("/none", said)
            break
    return complete({"v1", *keys})


def render_static_pods(
    programs: Programs, api: str, name: str, node: Json, cluster: Json
) -> list[Json]:
    """The containers and volumes that kubeadm writes for a configuration."""
    root = programs.folder / name
    for store in TRUST_STORES:
        (root / store).mkdir(parents=True)
    head = {"apiVersion": api, "kind": "InitConfiguration"}
    version = {"kind": "ClusterConfiguration", "kubernetesVersion": programs.version}
    documents = map(json.dumps, [head | node, head | version | cluster])
    (root / "config.yaml").write_text("\n---\n".join(documents))
    place = ["--config=/config.yaml", f"--rootfs={root}"]
    programs.kubeadm("init", "phase", "control-plane", "all", *place)
    programs.kubeadm("init", "phase", "etcd", "local", *place)
    manifests = [path.read_text() for path in root.glob("**/manifests/*.yaml")]
    return [yaml.safe_load(text)["spec"] for text in manifests]  # type: ignore[no-untyped-call]


def measure_static_pods(programs: Programs, api: str) -> Json:
    """kubeadm's own flags and mounts. One that differs between configurations has no value."""

    def node(index: int) -> Json:
        return {
            "localAPIEndpoint": {"advertiseAddress": ADDRESSES[index], "bindPort": 6443 + index},
            "nodeRegistration": {"name": f"node{index}", "criSocket": "unix:///none"},
        }

    def network(octet: int) -> Json:
        return {
            "podSubnet": f"10.{octet}.0.0/16",
            "serviceSubnet": f"10.{octet + 1}.0.0/16",
            "dnsDomain": f"domain{octet}",
        }

    moved = {"certificatesDir": "/pki", "clusterName": "other", "networking": network(1)}
    files = {f"{name}File": f"/{name}/file" for name in ("ca", "cert", "key")}
    external = {"endpoints": ["https://192.0.2.3:2379"], **files}
    specs = [
        *render_static_pods(programs, api, "plain", node(0), {"networking": network(3)}),
        *render_static_pods(
            programs, api, "moved", node(1), moved | {"etcd": {"local": {"dataDir": "/data"}}}
        ),
        *render_static_pods(programs, api, "external", node(0), {"etcd": {"external": external}}),
    ]
    pods: Json = {}
    for spec in specs:
        name, *flags = spec["containers"][0]["command"]
        pod = pods.setdefault(name, {"flags": {}, "mounts": {}})
        for section, pairs in (
            ("flags", [flag.removeprefix("--").split("=", 1) for flag in flags]),
            ("mounts", [(each["name"], each["hostPath"]["path"]) for each in spec["volumes"]]),
        ):
            for key, value in pairs:
                pod[section][key] = value if pod[section].get(key, value) == value else None
    # These follow external etcd's files, and `join` alone writes the flag.
    mounts = pods["kube-apiserver"]["mounts"]
    mounts |= {name: None for name in mounts if name.startswith("etcd-certs-")}
    pods["etcd"]["flags"]["initial-cluster-state"] = None
    return dict(json.loads(json.dumps(pods, sort_keys=True)))


def reads_config(programs: Programs, version: str) -> bool:
    """Whether kubeadm takes a ClusterConfiguration of this API version."""
    path = programs.folder / "cluster.yaml"
    config = {"apiVersion": version, "kind": "ClusterConfiguration"}
    path.write_text(json.dumps(config | {"kubernetesVersion": programs.version}))
    return programs.run("kubeadm", "config", "images", "list", f"--config={path}").returncode == 0


def measure_kubeadm(programs: Programs) -> Json:
    """kubeadm's configuration APIs, gates, images and static Pods."""
    images = programs.kubeadm(
        "config", "images", "list", f"--kubernetes-version={programs.version}"
    )
    versions = [f"kubeadm.k8s.io/{each}" for each in ("v1beta2", "v1beta3", "v1beta4", "v1")]
    apis = [version for version in versions if reads_config(programs, version)]
    return {
        "config_apis": apis,
        "gates": sorted(matches(r"(\w+)=true\|false", programs.kubeadm("init", "--help"))),
        "images": {
            name: matches(rf"/{name}:v?([\d.]+)", images)[0]
            for name in ("etcd", "coredns", "pause")
        },
        "static_pods": measure_static_pods(programs, apis[-1]),
    }


def measure(programs: Programs, table: Json) -> Json:
    """Every section that the programs can tell."""
    gates, served = ask_server(programs.version)
    return {
        "gates": measure_gates(programs, gates, table["gates"]),
        "flags": {component: measure_flags(programs, component) for component in STOPS},
        "admission_plugins": measure_plugins(programs),
        "runtime_config": measure_runtime_config(programs, served),
        "served": served,
        "kubeadm": measure_kubeadm(programs),
    }


def statements(value: object, path: str = "") -> Iterator[str]:
    """What a table says, a line each. A list that is not called complete is not wrong for that."""
    if isinstance(value, dict):
        for key in value.keys() - {"complete"}:
            yield from statements(value[key], f"{path} {key}")
    elif isinstance(value, list):
        for item in value:
            yield from statements(item, path)
    else:
        yield f"{path.strip()}: {json.dumps(value)}"


def differences(table: Json, measured: Json) -> list[str]:
    """What only the table says, after `-`, and what only the programs say, after `+`."""
    written = set(statements({section: table[section] for section in measured}))
    found = set(statements(measured))
    return [f"{'+' if line in found else '-'} {line}" for line in sorted(written ^ found)]


def compare(version: str, *, write: bool) -> bool:
    """Measure a release and print how its table differs. Returns whether the two agreed."""
    release = described_release(version.removeprefix("v"))
    path = TABLES / f"{minor_of(release)}.json"
    if not path.exists():
        sys.exit(f"There is no {path}. See docs/contributing/releases.md to add a minor.")
    table: Json = json.loads(path.read_text())
    with tempfile.TemporaryDirectory() as folder:
        measured = measure(Programs(release, Path(folder)), table)
    lines = differences(table, measured)
    verdict = "differs from" if lines else "agrees with"
    print(f"{path.name} {verdict} the programs of {release}", *lines, sep="\n", flush=True)
    if write:
        table["sources"] |= {name: [f"the programs of {release}"] for name in measured}
        path.write_text(json.dumps(table | {"version": release, **measured}, indent=2) + "\n")
    return not lines


def main() -> None:
    """Measure each version, and update or check its table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("versions", nargs="+", help="such as 1.36.2, or 1.36 for its table's patch")
    parser.add_argument("--check", action="store_true", help="write nothing; fail on a difference")
    arguments = parser.parse_args()
    try:
        agreed = [compare(version, write=not arguments.check) for version in arguments.versions]
    except TestbedError as error:
        sys.exit(f"releases: {error}")
    if arguments.check and not all(agreed):
        sys.exit(1)


if __name__ == "__main__":
    main()
