"""`make releases` and `make check-releases`."""

import copy
import importlib.util
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from testbed.programs import TABLES

spec = importlib.util.spec_from_file_location(
    "measuring", Path(__file__).parents[2] / "packaging/releases.py"
)
measuring = importlib.util.module_from_spec(spec)
spec.loader.exec_module(measuring)

PLANTED = [
    '- flags kubelet known: "cloud-config"',
    '+ gates known NodeSwap: "locked_true"',
    '- kubeadm images etcd: "3.0.0"',
    '+ kubeadm images etcd: "3.6.5"',
]


def table_of(minor):
    return json.loads((TABLES / f"{minor}.json").read_text())


@pytest.fixture
def mistaken(tmp_path, monkeypatch):
    """The path of a copy of 1.34's table with three mistakes, which the command then takes."""
    table = table_of("1.34")
    table["flags"]["kubelet"]["known"].append("cloud-config")
    del table["gates"]["known"]["NodeSwap"]
    table["kubeadm"]["images"]["etcd"] = "3.0.0"
    table["runtime_config"]["complete"] = False
    shutil.copytree(TABLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(measuring, "TABLES", tmp_path)
    (tmp_path / "1.34.json").write_text(json.dumps(table))
    return tmp_path / "1.34.json"


@pytest.fixture
def run(monkeypatch, capsys):
    def command(*arguments):
        monkeypatch.setattr("sys.argv", ["releases.py", *arguments])
        try:
            measuring.main()
        except SystemExit as stop:
            return stop.code, capsys.readouterr().out.splitlines()[1:]
        return 0, capsys.readouterr().out.splitlines()[1:]

    return command


@pytest.mark.thorough
def test_the_real_programs_show_the_planted_mistakes_and_no_other(mistaken, run):
    assert run("--check", "1.34") == (1, PLANTED)


def test_checking_fails_until_the_table_is_rewritten(mistaken, run, monkeypatch):
    right, before = table_of("1.34"), mistaken.read_text()
    sections = [name for name, sources in right["sources"].items() if "programs of" in sources[0]]
    monkeypatch.setattr(measuring, "measure", lambda *_: {name: right[name] for name in sections})
    assert run("--check", "1.34") == (1, PLANTED)
    assert mistaken.read_text() == before
    assert run("1.34") == (0, PLANTED)
    assert mistaken.read_text() == (TABLES / "1.34.json").read_text()
    assert run("--check", "1.34") == (0, [])


class Kubelet:
    """Speaks of a table's gates in the words of component-base. No pinned release has needs."""

    def __init__(self, gates):
        self.gates = gates["dependencies"]

    def run(self, *_):
        lines = (
            f"{name}=true|false ({gate['follows'][3:].upper()} - default={default})"
            for name, gate in self.gates.items()
            if "follows" in gate
            for default in [json.dumps(gate["default"])]
        )
        return SimpleNamespace(stdout="\n".join(lines))

    def validate(self, _, flag):
        given = dict(entry.split("=") for entry in flag.split("=", 1)[1].split(","))
        on = {
            name for name, it in self.gates.items() if given.get(name, str(it["default"])) == "True"
        }
        return ", ".join(
            f"{name} is enabled, but depends on features that are disabled: [{' '.join(off)}]"
            for name in on
            if (off := set(self.gates[name].get("needs", [])) - on)
        )


@pytest.mark.parametrize("minor", ["1.35", "1.36", "1.37"])
def test_needs_are_found_by_turning_gates_on_and_off(minor):
    gates = table_of(minor)["gates"]
    read = copy.deepcopy(gates["dependencies"])
    del read["ClusterTrustBundleProjection"]["needs"]
    read["StorageVersionAPI"] |= {"default": True, "needs": ["ClusterTrustBundle"]}
    found = measuring.measure_dependencies(Kubelet(gates), gates["known"], read)
    assert measuring.differences(gates, {"dependencies": found}) == []
