"""The XLA tools against the references, run live."""

import functools
import json
import os
import pathlib
import re
import subprocess

import pytest
from hlo import add_gpu, space_with
from podprof import FIXTURES, ROOT, run, tool, venv_python
from xla_parity import RECORDED_WITH_HLO, nodes, options, our_answers, snake_case

CORPUS = os.environ.get("PODPROF_CORPUS")
PUBLIC = [
    pytest.param(path, id=path.parent.name)
    for pattern in ("tpu-*/*.xplane.pb", "rocm-*/*.xplane.pb")
    for path in (sorted(pathlib.Path(CORPUS).glob(pattern)) if CORPUS else [])
] or [pytest.param(None, marks=pytest.mark.skip("PODPROF_CORPUS names no public traces"))]
RECORDED = [pytest.param(path, id=name) for name, path in RECORDED_WITH_HLO.items()]
TREES = "by_program", "by_program_exclude_idle", "by_category", "by_category_exclude_idle"


@functools.cache
def ask(environment, *traces):
    command = ROOT / "tests/frameworks/isolated.sh", venv_python(environment)
    script = ROOT / "tests/hlo/reference.py"
    return json.loads(subprocess.check_output([*command, script, *traces]))


def reference(environment, trace):
    """One process answers for all the traces."""
    traces = [case.values[0] for case in PUBLIC + RECORDED if case.values[0]]
    return ask(environment, *traces)[str(trace)]


def close(value):
    return pytest.approx(value, rel=1e-6, abs=0)


@pytest.mark.parametrize("environment", ["tensorflow", "jax"])
def test_the_stored_answers_are_current(environment):
    stored = FIXTURES / f"hlo/expected-{environment}.json"
    assert ask(environment) == json.loads(stored.read_text())


@pytest.mark.parametrize("trace", PUBLIC + RECORDED)
def test_names_memory_and_text(trace):
    theirs = [reference(name, trace)["about_modules"] for name in ("tensorflow", "jax")]
    assert our_answers(trace) == theirs[0] | theirs[1]


def is_library_call(node):
    return node.get("xla", {}).get("category") == "custom-call"


def flops_outside_libraries(node):
    """XProf gives cuBLAS calls no flops, and other library calls theirs once per kernel."""
    inside = [n for _, n in nodes(node) if is_library_call(n) and not n["children"]]
    return node["metrics"].get("raw_flops", 0) - sum(
        n["metrics"].get("raw_flops", 0) for n in inside
    )


def compare_profiles(ours, theirs):
    assert ours["device_type"] == theirs["device_type"]
    for tree in TREES:
        mine, expected = dict(nodes(ours[tree])), dict(nodes(theirs[tree]))
        on_tpu = ours["device_type"] == "TPU"
        # XProf lists fused instructions on TPUs only.
        listed = {
            path for path, node in mine.items() if on_tpu or "raw_time" in node.get("metrics", {})
        }
        assert listed == expected.keys()
        for path, node in expected.items():
            assert mine[path].get("xla", {}).get("category") == node.get("xla", {}).get("category")
            if not node["metrics"]["raw_time"]:
                continue
            metrics = mine[path]["metrics"]
            assert metrics["raw_time"] == close(node["metrics"]["raw_time"]), path
            assert flops_outside_libraries(mine[path]) == close(flops_outside_libraries(node)), path
            if on_tpu and "raw_flops" in metrics:
                for figure in "bf16_flops", "bandwidth_utils", "raw_bytes_accessed_array":
                    assert metrics[figure] == close(node["metrics"][figure]), (path, figure)
                # At the root XProf leaves idle time out of the rate, so its children do not add up.
                parts = node["children"] if len(path) == 1 else [node]
                assert metrics["flops"] == close(sum(p["metrics"]["flops"] for p in parts)), path


@pytest.mark.parametrize("trace", PUBLIC)
def test_op_profile(trace):
    compare_profiles(snake_case(tool("op_profile", trace)), reference("jax", trace)["op_profile"])


@pytest.mark.parametrize("trace", [RECORDED[0], *RECORDED[-2:]])
def test_gpu_flops_of_recorded_programs(trace, tmp_path):
    """Each fusion and dot of a program compiled for CPUs, made to run on a GPU."""
    largest = max(tool("hlo_proto", trace)["modules"], key=lambda m: m["instructionCount"])
    command = "tool", "graph_viewer", trace, *options(module_name=largest["name"])
    proto = run(*command, "--format", "pb", text=False).stdout
    entry = run(*command).stdout.partition("ENTRY")[2]
    ops = re.findall(r"(\S+) = \S+ (?:fusion|dot|convolution|reduce|add|multiply)\(", entry)
    assert len(ops) > 5
    kernels = [(op, op, 10**6 * length) for length, op in enumerate(ops, 1)]
    moved = add_gpu(space_with({1: proto}), 1, kernels).write(tmp_path / "gpu.xplane.pb")
    theirs = ask("jax", moved)[str(moved)]["op_profile"]
    compare_profiles(snake_case(tool("op_profile", moved)), theirs)


@pytest.mark.parametrize("trace", PUBLIC + RECORDED)
def test_graphviz_renders_each_module(trace):
    for module in tool("hlo_proto", trace)["modules"]:
        choice = options(module_name=module["name"], type="graph")
        graph = run("tool", "graph_viewer", trace, *choice).stdout
        done = subprocess.run(["dot", "-Tsvg"], input=graph, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        assert done.stdout.count('class="node"') == len(re.findall(r"\n  n\d+ \[", graph)) > 0
