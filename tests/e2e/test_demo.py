"""`podprof demo`, and the tracer library that it shows off."""

import json
import os
import pathlib
import re
import subprocess

import podprof
from pod import Pod


def processes_with(variable):
    """Those whose environment holds it: all that the demo started, whatever their parent now."""
    found = []
    for environment in pathlib.Path("/proc").glob("[0-9]*/environ"):
        try:
            if variable.encode() in environment.read_bytes():
                found.append(environment.parent.name)
        except OSError:
            continue
    return found


def test_the_demo_names_the_slow_host_and_leaves_nothing_behind(tmp_path):
    scratch = tmp_path / "tmp"
    scratch.mkdir()
    environment = os.environ | {"TMPDIR": str(scratch), "PODPROF_KEY": "the user's own"}
    done = podprof.run("demo", "--out", tmp_path / "out", env=environment)

    (run,) = (tmp_path / "out/plugins/profile").iterdir()
    assert len(list(run.glob("*.xplane.pb"))) == 4
    finding = json.loads((run / "podprof/verdict.json").read_text())["findings"][0]
    assert finding["traces"] == ["node03"] and "Map" in finding["cause"]
    assert "node03" in done.stdout
    assert not processes_with(f"TMPDIR={scratch}") and not list(scratch.iterdir())


def test_a_killed_demo_takes_its_processes_with_it(tmp_path):
    command = [podprof.BINARY, "demo", "--hosts", "2", "--out", tmp_path]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}) as demo:
        podprof.wait_for(lambda: len(processes_with(f"TMPDIR={tmp_path}")) >= 7, "the whole pod")
        demo.kill()
    podprof.wait_for(lambda: not processes_with(f"TMPDIR={tmp_path}"), "its processes to end")


def test_the_number_of_hosts_has_limits():
    assert "from 2 to 64" in podprof.run("demo", "--hosts", 1, code=2).stderr


def test_the_manuals_program_builds_with_pkg_config_and_is_captured(tmp_path):
    build, prefix = podprof.BINARY.parent, tmp_path / "prefix"
    subprocess.check_call(
        ["cmake", "--install", build, "--component", "tracer", "--prefix", prefix]
    )
    (library,) = prefix.rglob("libpodprof-tracer.so")
    exported = subprocess.check_output(["nm", "-Dj", "--defined-only", library], text=True).split()
    header = (prefix / "include/podprof/tracer.h").read_text()
    assert exported and all(f"{name}(" in header for name in exported)

    target = f"127.0.0.1:{podprof.free_port()}"
    source = re.search("```c\n(.*?)```", (podprof.ROOT / "docs/tracer.md").read_text(), re.DOTALL)
    (tmp_path / "train.c").write_text(source[1].replace("127.0.0.1:9012", target))
    query = ["pkg-config", "--cflags", "--libs", library.parent / "pkgconfig/podprof-tracer.pc"]
    flags = subprocess.check_output(query, text=True).split()
    if b"libasan" in library.read_bytes():
        flags.append("-fsanitize=address,undefined")
    subprocess.check_call(
        ["cc", "-Wall", "-Werror", "train.c", *flags, "-o", "train"], cwd=tmp_path
    )

    with Pod(tmp_path) as pod:
        pod.spawn("train", tmp_path / "train")
        pod.start_collector()
        pod.start_worker("native", target)
        receipt = pod.capture("--expect", 1, duration="500ms")
    assert receipt["steps"] >= 1 and receipt["step_time_ms"] >= 10
    assert "MatMul" in (pod.run_dir(receipt["run"]) / "podprof/op_stats.json").read_text()
