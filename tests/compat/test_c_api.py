"""The tracer's library and header, as they are installed."""

import os
import pathlib
import re
import subprocess

import interface
import pytest
import xspace
from pod import Pod
from podprof import BINARY

SOURCE = pathlib.Path(__file__).with_name("tracer_user.c")
LIBRARY = "libpodprof-tracer.so"


@pytest.fixture(scope="module")
def today(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("installed")
    command = ["cmake", "--install", BINARY.parent, "--component", "tracer", "--prefix", prefix]
    subprocess.run(command, check=True)
    return prefix


def library(prefix):
    return next(prefix.rglob(LIBRARY))


def compile_against(prefix, source, *args):
    package = next(prefix.rglob("podprof-tracer.pc"))
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", package], text=True)
    subprocess.run(["cc", "-Wall", "-Werror", source, *flags.split(), *args], check=True)


def recorded(program, prefix, directory):
    """The events and stats in a capture of `program`, running on the library under `prefix`."""
    environment = os.environ | {"LD_LIBRARY_PATH": str(library(prefix).parent)}
    with Pod(directory) as pod:
        job = pod.spawn("job", program, env=environment, stdout=subprocess.PIPE)
        port = job.stdout.readline().strip()
        assert port, job.said()
        assert str(library(prefix)) in pathlib.Path(f"/proc/{job.pid}/maps").read_text()
        pod.start_collector()
        pod.start_worker("node0", f"127.0.0.1:{port}")
        receipt = pod.capture("--expect", 1, duration="500ms")
        assert receipt["steps"] > 0
        events = xspace.read_events((pod.run_dir(receipt["run"]) / "node0.xplane.pb").read_bytes())
        return {f"{name} {stat}".strip() for name, _, stats in events for stat in ["", *stats]}


def test_exported_symbols(release, today):
    interface.assert_kept(interface.symbols(library(release)), interface.symbols(library(today)))


def test_todays_header_agrees_with_the_released_prototypes(release, today, tmp_path):
    header = (release / "include/podprof/tracer.h").read_text()
    prototypes = re.findall(r"^\w[^;(\n]*\bpodprof_\w+\([^;{]*\);", header, re.MULTILINE)
    assert len(prototypes) == len(interface.symbols(library(release)))
    # The compiler refuses a second declaration of another type.
    (tmp_path / "both.c").write_text("\n".join([SOURCE.read_text(), *prototypes]))
    compile_against(today, tmp_path / "both.c", "-o", tmp_path / "both")


def test_a_program_built_for_the_release_runs_on_todays_library(release, today, tmp_path):
    program = tmp_path / "program"
    compile_against(release, SOURCE, "-o", program)
    assert interface.symbols(program, "--undefined-only") >= interface.symbols(library(release))
    promised = recorded(program, release, tmp_path / "released")
    assert {"dense:MatMul rows", "dense:MatMul mode", "detail"} <= promised
    interface.assert_kept(promised, recorded(program, today, tmp_path / "today"))
