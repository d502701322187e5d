"""The action plugin, in a collection that holds binaries as the release does."""

import platform
import shutil
import subprocess

import pytest
from collection_user import LOCAL, NAME, assert_ready, assert_refused


@pytest.fixture
def ansible(each_controller, source_collection, binary):
    shutil.copytree(source_collection, each_controller.collection, symlinks=True)
    bundled = each_controller.collection / "bin"
    bundled.mkdir()
    (bundled / f"admission_ready-linux-{platform.machine()}").symlink_to(binary)
    return each_controller


def test_check_mode_does_the_work_and_leaves_no_files(ansible, gate):
    assert_ready(ansible.module(gate, "--check"))
    assert list((ansible.home / "remote").iterdir()) == []
    assert "WARNING" not in ansible.output


def test_async(ansible, gate):
    keywords = {"async": 300, "poll": 1, "vars": {"ansible_async_dir": str(ansible.home / "jobs")}}
    result = ansible.module(gate, **keywords)
    assert result["finished"]
    assert_ready(result)


def test_each_delegate_gets_the_binary_for_its_platform(ansible, gate):
    # A second platform's binary, told apart by its answer.
    source = ansible.home / "other.c"
    source.write_text('#include <stdio.h>\nint main() { puts("{\\"msg\\": \\"other\\"}"); }')
    other = ansible.collection / "bin/admission_ready-linux-riscv64"
    subprocess.run(["cc", "-o", other, source], check=True)
    hosts = {
        "node": ansible.host_that_says("Linux s390x"),
        "native": LOCAL,
        "other": ansible.host_that_says("Linux riscv64"),
    }
    task = {NAME: gate, "delegate_to": "{{ item }}", "loop": ["native", "other", "native"]}

    first, second, third = ansible.task(task, "--limit=node", hosts=hosts)["node"]["results"]

    assert_ready(first)
    assert second["msg"] == "other"
    assert_ready(third)


def test_an_unsupported_platform_is_named_with_the_way_out(ansible, gate):
    result = ansible.module(gate, host=ansible.host_that_says("Linux s390x"))
    assert_refused(result, "no binary for linux-s390x", "delegate_to")
    assert list((ansible.home / "remote").iterdir()) == []


def test_the_modules_own_failure_comes_through(ansible):
    assert_refused(ansible.module({"timeuot": 5}), "timeuot", "timeout")
