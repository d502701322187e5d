"""Where the binary comes from when the collection holds none. dist/ has the real cargo build."""

import platform
import shutil
import subprocess

import pytest
from collection_user import LOCAL, NAME, VERSION, assert_ready, assert_refused, write_script


@pytest.fixture
def ansible(controller, source_collection):
    shutil.copytree(source_collection, controller.collection, symlinks=True)
    return controller


@pytest.fixture
def builds(ansible, binary):
    """Gives the controller a cargo that copies the binary, and counts its runs."""
    log = ansible.home / "builds"
    log.touch()
    script = f"""
        echo >>{log}
        ! command -v before_build || before_build
        while [ "$1" != --root ]; do shift; done
        install -D {binary} "$2/bin/admission_ready"
    """
    write_script(ansible.bin / "cargo", script)
    return lambda: len(log.read_text().splitlines())


def cargo_install(ansible, binary):
    installed = ansible.home / ".cargo/bin/admission_ready"
    installed.parent.mkdir(parents=True)
    installed.symlink_to(binary)


def test_with_no_binary_and_no_cargo_the_command_is_given(ansible, gate):
    assert_refused(ansible.module(gate), f"`cargo install --locked --path {ansible.collection}`")


def test_a_binary_from_cargo_install_is_used_even_off_the_path(ansible, gate, binary, builds):
    cargo_install(ansible, binary)
    assert_ready(ansible.module(gate))
    assert builds() == 0


def test_a_binary_of_another_version_is_passed_over(ansible, gate, builds):
    stale = write_script(ansible.bin / "admission_ready", "echo admission_ready 0.0.1")
    assert_ready(ansible.module(gate))
    warning = f"Not using {stale}: its version is 0.0.1, not {VERSION}"
    # Old Ansible wraps its warnings.
    assert "".join(warning.split()) in "".join(ansible.output.split())
    assert builds() == 1


@pytest.mark.thorough
def test_many_forks_build_once_and_only_new_source_builds_again(ansible, gate, builds):
    hosts = {f"node{number}": LOCAL for number in range(8)}
    # Each fork asks this for its version just before it would build, and the build waits for all.
    asked = ansible.home / "asked"
    write_script(ansible.bin / "admission_ready", f"echo >>{asked}; echo admission_ready 0.0.1")
    all_asked = f"until [ $(wc -l <{asked}) -ge {len(hosts)} ]; do sleep 0.1; done"
    write_script(ansible.bin / "before_build", f"timeout 180 sh -c '{all_asked}'")
    results = ansible.task({NAME: gate}, "--forks=8", hosts=hosts)
    assert results.keys() == hosts.keys()
    for result in results.values():
        assert_ready(result)
    assert ansible.output.count("Building admission_ready") == builds() == 1

    assert_ready(ansible.module(gate))
    assert builds() == 1

    with (ansible.collection / "src/main.rs").open("a") as source:
        source.write("// a newer commit\n")
    assert_ready(ansible.module(gate))
    assert builds() == 2


def test_a_failed_build_shows_cargos_words(ansible, gate):
    write_script(ansible.bin / "cargo", "echo 'error: linker `cc` not found' >&2; exit 101")
    assert_refused(ansible.module(gate), "linker `cc` not found", "cargo install --locked --path")


def test_a_target_unlike_the_controller_is_sent_to_the_release(ansible, gate, builds):
    other = "aarch64" if platform.machine() == "x86_64" else "x86_64"
    result = ansible.module(gate, host=ansible.host_that_says(f"Linux {other}"))
    assert_refused(result, f"cannot run on the linux-{other} target", "`make dist`")
    assert builds() == 0


def test_a_dynamic_binary_on_an_older_glibc_is_explained(ansible, gate, binary):
    cargo_install(ansible, binary)
    old = ansible.home / "old"
    old.mkdir()
    (old / "versions").write_text("GLIBC_2.0 { global: *; };")
    link = "cc -shared -nostdlib -Wl,--version-script=versions -o libc.so.6 -x c /dev/null"
    subprocess.run(link.split(), cwd=old, check=True)

    result = ansible.module(gate, environment={"LD_LIBRARY_PATH": str(old)})

    assert_refused(result, "needs glibc 2.", "the target's is older", "`make dist`")
