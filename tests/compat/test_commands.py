"""The commands that need no collector: flags, exit codes and the fields of their results."""

import json
import shutil

import interface
import pytest
from podprof import BINARY, FIXTURES, RECORDED, ROOT, run
from synthetic import KINDS, Pod, Slow

SUMMARY_TOOLS = (
    "overview_page input_pipeline_analyzer tensorflow_stats framework_op_stats kernel_stats "
    "pod_viewer tf_data_bottleneck_analysis op_profile"
).split()
RAW_TOOLS = ["memory_profile", "trace_viewer"]
HEALTHY, SLOW = RECORDED / "jax-3rank-healthy", RECORDED / "jax-3rank-slow1"
MODULES = FIXTURES / "hlo/sampler.xplane.pb"
NOWHERE = FIXTURES / "nowhere"


@pytest.fixture(scope="module")
def pods(tmp_path_factory):
    """Runs that between them fill the lists and the optional fields of the results."""
    root = tmp_path_factory.mktemp("pods")
    shape = {"hosts": 3, "memory": True, "slow": [Slow(host=1, device=0, extra_us=4000)]}
    made = [Pod(kind, **shape).write_run(root / kind) for kind in KINDS]
    made.append(
        Pod("tpu", sparse_cores=1, slow=[Slow(1, 4000, where="input")]).write_run(root / "i")
    )
    return [*made, SLOW, RECORDED / "tf219-4rank-tfdata-slow2"]


def answer(binary, name, *args, code=0):
    return interface.json_fields(json.loads(run(*args, binary=binary, code=code).stdout), name)


def merged(binary, paths, out):
    found = set()
    for args, code in [((path,), 0) for path in paths] + [((paths[0], NOWHERE), 3)]:
        shutil.rmtree(out, ignore_errors=True)
        run("merge", *args, "--out", out, binary=binary, code=code)
        found |= {f"file {path.name}" for path in out.iterdir()}
        for path in out.glob("*.json"):
            found |= interface.json_fields(json.loads(path.read_text()), path.name)
    return found


def tool_fields(binary, name, paths):
    found = set()
    for path in paths:
        found |= answer(binary, name, "tool", name, path)
    assert run("tool", name, paths[0], "--format", "pb", binary=binary, text=False).stdout
    if name.endswith("_stats"):
        table = run("tool", name, paths[0], "--format", "csv", binary=binary).stdout
        found |= interface.csv_columns(table, name)
    return found


def test_commands_and_flags(released):
    promised = interface.command_line(released)
    assert {"podprof capture --raw=", "podprof debug watch --state="} <= promised
    interface.assert_kept(promised, interface.command_line(BINARY))


def test_schemas_of_the_outputs(release):
    interface.assert_kept(interface.schemas(release), interface.schemas(ROOT))


def test_merge(released, pods, tmp_path):
    promised = merged(released, pods, tmp_path / "out")
    assert "verdict.json.findings[].evidence.wait_ms: number" in promised
    interface.assert_kept(promised, merged(BINARY, pods, tmp_path / "out"))


@pytest.mark.parametrize("name", SUMMARY_TOOLS + RAW_TOOLS)
def test_tool(released, pods, name):
    paths = pods[:-2] if name == "trace_viewer" else pods  # the recorded ones have many events
    interface.assert_kept(tool_fields(released, name, paths), tool_fields(BINARY, name, paths))


def test_tools_for_compiled_programs(released, tmp_path):
    def fields(binary, out):
        found = answer(binary, "hlo_proto", "tool", "hlo_proto", MODULES, SLOW, "--out", out)
        for module in out.iterdir():
            found.add(f"file {module.name}")
            found |= answer(binary, "memory_viewer", "tool", "memory_viewer", module)
        for form in "short_txt", "long_txt", "graph", "pb":
            graph = ["tool", "graph_viewer", min(out.iterdir()), "--option", f"type={form}"]
            found.add(f"{form} starts with {run(*graph, binary=binary, text=False).stdout[:1]}")
        return found

    interface.assert_kept(fields(released, tmp_path / "a"), fields(BINARY, tmp_path / "b"))


def test_diff(released, pods):
    def fields(binary):
        found = answer(binary, "diff", "diff", "--json", HEALTHY, SLOW, "--fail-over=5%", code=4)
        for path in pods[1:]:
            found |= answer(binary, "diff", "diff", "--json", pods[0], path)
        return found

    interface.assert_kept(fields(released), fields(BINARY))


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (0, "--version"),
        (0, "keys OUT"),
        (0, "demo --hosts 2 --out OUT"),
        (0, "summarize TRACE --out OUT"),
        (0, "merge SLOW --out OUT --threads 1 --min-effect 5%"),
        (0, "tool kernel_stats SLOW --option limit=1"),
        (0, "tool trace_viewer SLOW --option hosts=rank0"),
        (0, "diff SLOW HEALTHY --fail-over 5%"),
        (1, "summarize NOWHERE --out OUT"),
        (1, "merge NOWHERE --out OUT"),
        (1, "tool overview_page NOWHERE"),
        (1, "diff SLOW NOWHERE"),
        (2, ""),
        (2, "nonesuch"),
        (2, "merge SLOW"),
        (2, "merge --nonesuch"),
        (2, "tool nonesuch SLOW"),
        (2, "tool overview_page SLOW --format csv"),
        (2, "diff SLOW"),
        (2, "collector"),
        (2, "fetch"),
        (2, "debug"),
        (3, "merge SLOW NOWHERE --out OUT"),
        (3, "tool overview_page SLOW NOWHERE"),
        (3, "diff SLOW TRACE --fail-over 50%"),
        (4, "diff HEALTHY SLOW --fail-over 5%"),
    ],
)
def test_exit_code(released, tmp_path, code, words):
    paths = {"SLOW": SLOW, "HEALTHY": HEALTHY, "NOWHERE": NOWHERE}
    paths["TRACE"] = SLOW / "rank0.xplane.pb"
    for binary, out in (released, "released"), (BINARY, "today"):
        paths["OUT"] = tmp_path / out
        run(*(paths.get(word, word) for word in words.split()), binary=binary, code=code)
