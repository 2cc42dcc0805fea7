"""Every real trace through every tool, under the sanitizers."""

import os
import pathlib
import subprocess

import parity
import pytest
from podprof import RECORDED, ROOT

XLA_TOOLS = ["hlo_proto", "op_profile", "memory_viewer", "graph_viewer"]
FILES = sorted(RECORDED.rglob("*.xplane.pb"))
if "PODPROF_CORPUS" in os.environ:
    FILES += sorted(pathlib.Path(os.environ["PODPROF_CORPUS"]).glob("*/*.xplane.pb"))


@pytest.fixture(scope="module")
def run_tool():
    subprocess.run([ROOT / "dev", "build", "asan"], check=True)

    def run(*args):
        command = [ROOT / "build-asan/podprof", "tool", *args]
        checks = {"G_SLICE": "always-malloc", "G_DEBUG": "fatal-criticals"}
        done = subprocess.run(command, capture_output=True, env=os.environ | checks)
        log = done.stderr.decode()
        assert done.returncode >= 0 and "Sanitizer" not in log and "runtime error" not in log, log
        return done.returncode, log

    return run


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_good_trace_is_answered_and_a_mangled_one_refused(path, run_tool):
    if path.parent.name.startswith("corrupt"):
        for name in parity.TOOLS + XLA_TOOLS:
            code, log = run_tool(name, path)
            assert code == 1 and "it was mangled" in log
        return
    for name in parity.TOOLS:
        for form in "json", "pb":
            assert run_tool(name, path, "--format", form)[0] == 0
    # These need a trace with modules, and may ask which one.
    for name in XLA_TOOLS:
        code, log = run_tool(name, path)
        assert code == 0 or "holds no HLO" in log or "module_name" in log
