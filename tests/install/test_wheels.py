"""The wheels of `./dev package`, on a system with glibc 2.28 and none of podprof's libraries."""

import functools
import json
import os
import pathlib
import re
import zipfile

import pytest
from containers import call
from old_system import CONDA_PLATFORMS, HOME, PYTHON, OldSystem
from podprof import FIXTURES, RECORDED, ROOT, run, unpack_case, venv_python

PODPROF = f"{HOME}/.local/bin/podprof"
INSTALL = ["-m", "pip", "install", "--no-index", "--find-links", f"{HOME}/wheels", "podprof"]


@functools.cache
def wheel_for(arch):
    return pathlib.Path(
        call(ROOT / "deploy/wheel/build", arch, ROOT / "build/packages").stdout[:-1]
    )


@pytest.fixture(scope="module", params=CONDA_PLATFORMS)
def system(request, tmp_path_factory):
    """It has the wheel, installed with --user."""
    arch = request.param
    system = OldSystem(arch, tmp_path_factory.mktemp(arch))
    download = [venv_python("wheel"), "-m", "pip", "download", "--only-binary=:all:"]
    download += [f"--platform={tag}_{arch}" for tag in ("manylinux_2_28", "manylinux2014")]
    download += [f"--platform=manylinux1_{arch}", "--dest", system.home / "wheels"]
    call(*download, wheel_for(arch))
    system.run(PYTHON, *INSTALL, "--user", python=True)
    return system


def test_the_system_is_old_and_the_user_ordinary(system):
    script = "import os; print(os.confstr('CS_GNU_LIBC_VERSION'), os.uname().machine, os.getuid())"
    assert (
        system.run(PYTHON, "-c", script, python=True).stdout == f"glibc 2.28 {system.arch} 1000\n"
    )


def test_the_demo_runs_with_no_python(system):
    system.run(PODPROF, "demo", "--out", "demo")
    (verdict,) = system.home.glob("demo/plugins/profile/*/podprof/verdict.json")
    assert json.loads(verdict.read_text())["findings"][0]["traces"] == ["node03"]


def test_run_gives_a_job_the_agent_and_a_collector(system):
    job = f"""
import subprocess, sys
assert "podprof_agent" in sys.modules
while subprocess.call(["{PODPROF}", "hosts"]) != 0:
    pass
sys.exit(7)"""
    done = system.run(PODPROF, "run", "--", PYTHON, "-c", job, python=True, code=7, timeout=120)
    assert "warning" not in done.stderr


def test_a_venv_and_a_conda_environment_get_the_program_itself_and_py_spy(system):
    system.run(PYTHON, "-m", "venv", "--without-pip", "venv", python=True)
    into_venv = [*INSTALL[:2], "--python", "venv/bin/python", *INSTALL[2:]]
    system.run(PYTHON, *into_venv, python=True)
    system.run(PYTHON, "-s", *INSTALL, python=True)
    for inside, outside in (("venv", system.home / "venv"), ("/opt/python", system.python)):
        assert (outside / "bin/podprof").read_bytes().startswith(b"\x7fELF")
        version = system.run(f"{inside}/bin/podprof", "--version", python=True).stdout
        assert version == run("--version").stdout
        assert system.run(f"{inside}/bin/py-spy", "--version", python=True).stdout.startswith(
            "py-spy"
        )


def test_the_program_searches_no_folder_for_libraries(system):
    dynamic = call("readelf", "--dynamic", system.outside(PODPROF)).stdout
    assert "libc.so.6" in dynamic
    assert not re.search("RPATH|RUNPATH", dynamic)


# The default port is free, as each command has a network of its own.
def test_a_collector_admits_only_those_who_have_its_keys(system):
    script = f"""
import subprocess
def podprof(*args, **options):
    return subprocess.Popen(["{PODPROF}", *args], text=True, **options)
assert podprof("keys", "ours").wait() == podprof("keys", "theirs").wait() == 0
collector = podprof("collector", "--logdir", "logs", "--key", "ours", stderr=subprocess.PIPE)
assert any("listening on" in line for line in collector.stderr)
for keys in ("ours", "theirs"):
    print("exit", podprof("hosts", "--key", keys).wait(), flush=True)"""
    said = system.run(PYTHON, "-c", script, python=True).stdout
    assert re.findall(r"^exit (\d+)", said, re.MULTILINE) == ["0", "1"]


def files_in(directory):
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {str(path.relative_to(directory)): path.read_bytes() for path in paths}


def test_merges_give_the_bytes_of_the_ordinary_build(system, tmp_path):
    cases = [unpack_case(case.name, tmp_path) for case in FIXTURES.glob("cases/*/")]
    riegeli = tmp_path / "riegeli"
    riegeli.mkdir()
    for name in ("brotli", "zstd", "uncompressed"):
        file = f"{name}.xplane.riegeli"
        (riegeli / file).write_bytes((FIXTURES / "riegeli" / file).read_bytes())
    for traces in [riegeli, *cases, *RECORDED.glob("*rank*"), FIXTURES / "hlo"]:
        system.copy_in(traces)
        ours, theirs = f"{traces.name}-wheel", f"{traces.name}-ordinary"
        system.run(PODPROF, "merge", traces.name, "--out", ours)
        run("merge", traces.name, "--out", theirs, cwd=system.home)
        actual, expected = files_in(system.home / ours), files_in(system.home / theirs)
        assert actual.keys() == expected.keys() and "verdict.json" in str(list(expected))
        assert [name for name in expected if actual[name] != expected[name]] == [], traces.name


def test_bash_completion_finds_the_completion_of_a_user_install(system):
    script = """source /usr/share/bash-completion/bash_completion
        _completion_loader podprof; complete -p podprof"""
    said = call("bash", "-c", script, env={"HOME": system.home, "PATH": os.defpath}).stdout
    assert said == "complete -o default -F _podprof podprof\n"


def test_each_library_in_the_program_has_its_licence(system):
    build = ROOT / "build-wheel" / system.arch / "podprof"
    link = call("ninja", "-C", build, "-t", "commands", "podprof").stdout.splitlines()[-1]
    linked = set(re.findall(r"(?:/lib| -l:lib| -l)([a-z][\w+.-]*?)(?:\.a)?(?= |$)", link))
    linked -= {"m", "dl", "rt", "pthread"}
    assert {"zmq", "sodium", "stdc++"} <= linked
    with zipfile.ZipFile(wheel_for(system.arch)) as wheel:
        licences = {name.rpartition("/licenses/libraries/")[2] for name in wheel.namelist()}
        (sources,) = (name for name in wheel.namelist() if name.endswith("/SOURCES"))
        versions = dict(line.split() for line in wheel.read(sources).decode().splitlines()[1:])
    assert versions["glib2.0"].startswith("2.") and versions["zeromq3"].startswith("4.")
    debian_names = {"glib-2.0": "libglib2.0", "z": "zlib1g", "pcre2-8": "libpcre2"}
    debian_names |= {"brotlidec": "libbrotli", "brotlicommon": "libbrotli"}
    debian_names |= {"stdc++": "libstdc++-and-libgcc"}
    assert {debian_names.get(name, f"lib{name}") for name in linked} <= licences
