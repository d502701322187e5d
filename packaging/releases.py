"""`make releases`: measures the installable releases into src/releases/.

It rewrites what the real programs can tell, and leaves a file's other sections as they are.
Arguments name the minors; without any, it measures all that the testbed pins.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from testbed import ControlPlane, Options, program
from testbed.programs import RELEASES, pinned_release

Json = dict[str, Any]

TABLES = Path(__file__).resolve().parent.parent / "src" / "releases"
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

    def __init__(self, minor: str, folder: Path) -> None:
        self.minor = minor
        self.version = pinned_release(minor)
        self.folder = folder

    def run(self, name: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Run to the end, with both streams in `stdout`."""
        return subprocess.run(
            [*ISOLATED, str(program(name, self.minor)), *arguments],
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


def ask_server(minor: str) -> tuple[set[str], dict[str, list[str]]]:
    """The gates, and the resources of each group version, of a server with everything on."""
    # StorageVersionAPI holds up the server's first writes, which ends it on a busy host.
    switches = "AllAlpha=true,AllBeta=true,StorageVersionAPI=false"
    everything = ["--runtime-config=api/all=true", f"--feature-gates={switches}"]
    with ControlPlane(Options(version=minor, flags=everything)) as plane:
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


def measure_gates(programs: Programs, names: set[str]) -> Json:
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
    binary = program("kube-apiserver", programs.minor).read_bytes()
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


def render_static_pods(programs: Programs, name: str, node: Json, cluster: Json) -> list[Json]:
    """The containers and volumes that kubeadm writes for a configuration."""
    root = programs.folder / name
    for store in TRUST_STORES:
        (root / store).mkdir(parents=True)
    head = {"apiVersion": "kubeadm.k8s.io/v1beta3", "kind": "InitConfiguration"}
    version = {"kind": "ClusterConfiguration", "kubernetesVersion": programs.version}
    documents = map(json.dumps, [head | node, head | version | cluster])
    (root / "config.yaml").write_text("\n---\n".join(documents))
    place = ["--config=/config.yaml", f"--rootfs={root}"]
    programs.kubeadm("init", "phase", "control-plane", "all", *place)
    programs.kubeadm("init", "phase", "etcd", "local", *place)
    manifests = [path.read_text() for path in root.glob("**/manifests/*.yaml")]
    return [yaml.safe_load(text)["spec"] for text in manifests]  # type: ignore[no-untyped-call]


def measure_static_pods(programs: Programs) -> Json:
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
        *render_static_pods(programs, "plain", node(0), {"networking": network(3)}),
        *render_static_pods(
            programs, "moved", node(1), moved | {"etcd": {"local": {"dataDir": "/data"}}}
        ),
        *render_static_pods(programs, "external", node(0), {"etcd": {"external": external}}),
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
    """kubeadm's configuration APIs, images and static Pods."""
    images = programs.kubeadm(
        "config", "images", "list", f"--kubernetes-version={programs.version}"
    )
    versions = [f"kubeadm.k8s.io/{each}" for each in ("v1beta2", "v1beta3", "v1beta4", "v1")]
    return {
        "config_apis": [version for version in versions if reads_config(programs, version)],
        "images": {
            name: matches(rf"/{name}:v?([\d.]+)", images)[0]
            for name in ("etcd", "coredns", "pause")
        },
        "static_pods": measure_static_pods(programs),
    }


def measure(programs: Programs) -> Json:
    """Every section that the programs can tell."""
    gates, served = ask_server(programs.minor)
    return {
        "gates": measure_gates(programs, gates),
        "flags": {component: measure_flags(programs, component) for component in STOPS},
        "admission_plugins": measure_plugins(programs),
        "runtime_config": measure_runtime_config(programs, served),
        "served": served,
        "kubeadm": measure_kubeadm(programs),
    }


def main() -> None:
    """Measure each minor and update its file."""
    for minor in sys.argv[1:] or RELEASES:
        with tempfile.TemporaryDirectory() as folder:
            programs = Programs(minor, Path(folder))
            measured = measure(programs)
        path = TABLES / f"{minor}.json"
        table: Json = json.loads(path.read_text())
        measured["gates"]["dependencies"] = table["gates"]["dependencies"]
        table["sources"] |= {name: [f"the programs of {programs.version}"] for name in measured}
        table |= {"version": programs.version, **measured}
        path.write_text(json.dumps(table, indent=2) + "\n")
        print(f"Measured {programs.version}")


if __name__ == "__main__":
    main()
