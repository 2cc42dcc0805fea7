"""Each way to install, in a container that has never seen the checkout."""

import os
import re

import pytest
from containers import Lab, call, image_with, packages, product_image
from podprof import ROOT, run

USER = "nobody"
CAPTURE_A_PROGRAM = """cd $(mktemp -d)
cc {prefix}/share/podprof/train.c $(pkg-config --cflags --libs podprof-tracer) -o train
./train 127.0.0.1:9012 0 localhost >/dev/null 2>&1 &
podprof collector --logdir logs >/dev/null 2>&1 &
podprof worker --target 127.0.0.1:9012 >/dev/null 2>&1 &
podprof capture --expect 1 --duration 1s --json"""


@pytest.fixture
def lab():
    with Lab() as lab:
        yield lab


def workstation(lab):
    """It has a compiler and podprof's libraries, but none of their headers."""
    tools = "gcc libc6-dev pkg-config man-db bash-completion"
    machine = lab.idle(image_with("workstation", tools))
    machine.install_deb()
    return machine


@pytest.fixture(scope="module")
def installed():
    with Lab() as lab:
        yield workstation(lab)


def check_demo(machine):
    machine.sh("cd $(mktemp -d); podprof demo --out /tmp/demo", user=USER)
    verdict = machine.json("cat /tmp/demo/plugins/profile/*/podprof/verdict.json")
    assert verdict["findings"][0]["traces"] == ["node03"]


def check_capture_of_a_program(machine, prefix, setup=""):
    receipt = machine.json(setup + CAPTURE_A_PROGRAM.format(prefix=prefix), user=USER)
    assert receipt["state"] == "complete"
    assert receipt["steps"] > 0


def test_the_deb_runs_the_demo_in_a_clean_container_and_leaves_nothing(lab):
    machine = lab.idle(os.environ["PODPROF_BASE_IMAGE"])
    machine.sh("apt-get update -qq")
    machine.install_deb()
    check_demo(machine)
    machine.sh("apt-get purge -qq podprof")
    assert machine.sh("find /usr /etc -name '*podprof*'").stdout == ""


def test_a_program_built_with_pkg_config_is_captured(installed):
    check_capture_of_a_program(installed, "/usr")


def test_the_tarball_works_wherever_it_lies(lab):
    machine = workstation(lab)
    machine.sh("dpkg --purge podprof; mkdir /opt/here")
    machine.copy_in(packages()[1], "/opt/podprof.tar.gz")
    machine.sh("tar -xf /opt/podprof.tar.gz -C /opt/here --strip-components 1")
    setup = "export PATH=/opt/here/bin:$PATH PKG_CONFIG_PATH=/opt/here/lib/pkgconfig\n"
    check_capture_of_a_program(machine, "/opt/here", setup)
    assert "podprof capture" in machine.sh(setup + "man podprof").stdout


def test_a_build_from_a_git_url_installs_and_runs_without_its_checkout(lab, tmp_path):
    call("git", "clone", "--bare", "--depth=1", ROOT.as_uri(), tmp_path / "podprof.git")
    machine = lab.idle(image_with("git", "git", base=product_image("tools")))
    machine.copy_in(tmp_path / "podprof.git", "/srv")
    script = """git clone file:///srv/podprof.git /tmp/podprof
        cd /tmp/podprof; ./dev build; cmake --install build; rm -r /tmp/podprof"""
    machine.sh(script, timeout=900)
    check_demo(machine)
    check_capture_of_a_program(machine, "/usr/local")


def commands():
    return re.findall(r"^  ([a-z]+) ", run("--help").stdout, re.MULTILINE)


def options_of(command):
    return re.findall(r"^  (--[a-z-]+)", run(command, "--help").stdout, re.MULTILINE)


def test_the_manual_page_has_every_command_and_option(installed):
    page = installed.sh("MANWIDTH=400 man --warnings podprof")
    assert page.stderr == ""
    _, *parts = re.split(r"^   ([a-z]+)$", page.stdout, flags=re.MULTILINE)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    assert list(sections) == commands()
    for command, text in sections.items():
        assert re.findall(r"^ {7}(--[a-z-]+)", text, re.MULTILINE) == options_of(command)


def complete(machine, line):
    script = f"""source /usr/share/bash-completion/bash_completion; _completion_loader podprof
        COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _podprof podprof "${{COMP_WORDS[-1]}}"; echo "${{COMPREPLY[@]}}" """
    return machine.sh("bash", input=script).stdout.split()


def test_the_shell_completes_commands_options_and_tools(installed):
    assert complete(installed, "podprof ''") == ["--help", "--version", *commands()]
    assert complete(installed, "podprof capture --") == ["--help", *options_of("capture")]
    assert complete(installed, "podprof tool pod") == ["pod_viewer"]
    assert complete(installed, "podprof merge lo") == []
