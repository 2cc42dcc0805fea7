"""Every real trace through the merge and every tool, under the sanitizers."""

import json
import os
import pathlib
import re
import subprocess

import kineto
import parity
import pytest
from podprof import BINARY, RECORDED

TOOLS = [*parity.TOOLS, "collective_stats", "gpu_breakdown"]
XLA_TOOLS = ["hlo_proto", "op_profile", "memory_viewer", "graph_viewer"]
FILES = sorted(RECORDED.rglob("*.xplane.pb"))
if "PODPROF_CORPUS" in os.environ:
    FILES += sorted(pathlib.Path(os.environ["PODPROF_CORPUS"]).glob("*/*.xplane.pb"))
FILES += kineto.public_sets()


def run(*args):
    """The exit code, stdout and stderr. A sanitizer exits with 1, as a refusal does."""
    done = subprocess.run([BINARY, *args], capture_output=True, timeout=120)
    log = done.stderr.decode()
    assert done.returncode >= 0 and "Sanitizer" not in log and "runtime error" not in log, log
    return done.returncode, done.stdout, log


def test_no_tool_is_left_out():
    listed = re.findall(r"^  ([a-z_]+)  +[A-Z]", run("tool", "--help")[1].decode(), re.MULTILINE)
    assert sorted(listed) == sorted(TOOLS + XLA_TOOLS)


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_good_trace_is_answered_and_a_mangled_one_refused(path, tmp_path):
    merge = "merge", path, "--out", tmp_path
    if path.parent.name.startswith("corrupt"):
        for command in merge, *(("tool", name, path) for name in TOOLS + XLA_TOOLS):
            code, _, log = run(*command)
            assert code == 1 and "it was mangled" in log
        return
    code, _, log = run(*merge)
    assert code == 0, log
    for name in TOOLS:
        # A folder of PyTorch's JSON is slow to read, and the encoding does not depend on it.
        for form in ["json"] if path.is_dir() else ["json", "pb"]:
            code, answer, log = run("tool", name, path, "--format", form)
            assert code == 0, log
            assert form == "pb" or json.loads(answer)
    # These need a trace with modules, and may ask which one.
    for name in XLA_TOOLS:
        code, _, log = run("tool", name, path)
        assert code == 0 or re.search("holds? no HLO", log) or "module_name" in log, log
