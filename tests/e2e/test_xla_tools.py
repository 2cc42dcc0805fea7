"""hlo_proto, memory_viewer and graph_viewer. tests/hlo/reference.py remakes the expected values."""

import json
import re

import hlo
import pytest
from hlo import ALLOC, FREE, SHARE, array, chain, computation, instruction, single, space_with
from podprof import FIXTURES, RECORDED, run, tool
from xla_parity import RECORDED_WITH_HLO, instructions, options, our_answers
from xspace import Space, message

TENSORFLOW, XPROF = (
    json.loads((FIXTURES / f"hlo/expected-{name}.json").read_text())
    for name in ("tensorflow", "jax")
)
EXPECTED = {name: TENSORFLOW[name] | XPROF[name] for name in RECORDED_WITH_HLO}
MIB = 2**20
PARAMETER, OUTPUT = {5: 1}, {7: 1}


def write(folder, proto, name="host", program_id=1):
    return space_with({program_id: proto}).write(folder / f"{name}.xplane.pb")


@pytest.mark.parametrize("name", RECORDED_WITH_HLO)
def test_names_memory_and_text_equal_the_references(name):
    assert our_answers(RECORDED_WITH_HLO[name]) == EXPECTED[name]


@pytest.mark.parametrize("place", ["plane", "event"])
def test_a_module_from_2020(tmp_path, place):
    """tests/hlo/record_2020.py made it, with XLA's own text."""
    proto, space = (FIXTURES / "hlo/tf23.hlo_proto.pb").read_bytes(), Space()
    if place == "plane":
        space.plane("/host:metadata", **{"": proto})
    else:
        space.plane("/host:metadata").describe("layers(7)", **{"HLO Proto": proto})
    trace = space.write(tmp_path / "old.xplane.pb")
    ours = run("tool", "graph_viewer", trace, *options(type="long_txt")).stdout
    theirs = (FIXTURES / "hlo/tf23.txt").read_text()
    typed_operand = r"(?<=[( ])(\([^()]*\)|\w+\[[\d,]*\](\{[\d,]*\})?) (?=%)"
    assert instructions(ours) == instructions(re.sub(typed_operand, "", theirs))
    assert tool("memory_viewer", trace)["peakHeapMib"] * MIB > 3 * 64 * 128 * 4 + 128 * 128 * 4


def test_a_program_that_all_hosts_run_is_saved_once(tmp_path):
    listing = tool("hlo_proto", RECORDED / "jax-3rank-healthy", "--out", tmp_path)
    [entry] = listing["modules"]
    assert entry["traces"] == ["rank0", "rank1", "rank2"]
    assert listing["warnings"] == []
    [saved] = tmp_path.iterdir()
    assert saved.name == entry["file"] == "jit_train_step(0).hlo_proto.pb"
    assert saved.read_bytes() in RECORDED_WITH_HLO["jax-healthy"].read_bytes()
    assert our_answers(saved) == EXPECTED["jax-healthy"]


@pytest.mark.parametrize(("other_id", "other_name"), [(1, "f(1)@b"), (2, "f(2)")])
def test_different_programs_under_one_name(tmp_path, other_id, other_name):
    write(tmp_path, chain("f", "tanh"), "a")
    write(tmp_path, chain("f", "sine"), "b", other_id)
    done = run("tool", "hlo_proto", tmp_path)
    assert f"a has f(1), and b has {other_name}" in done.stderr
    assert [entry["name"] for entry in json.loads(done.stdout)["modules"]] == ["f(1)", other_name]
    assert (
        "sine(x)" in run("tool", "graph_viewer", tmp_path, *options(module_name=other_name)).stdout
    )


def test_one_more_compilation_on_a_host_is_no_conflict(tmp_path):
    write(tmp_path, chain("f", "tanh"), "a")
    space_with({2: chain("f", "sine"), 3: chain("f", "tanh")}).write(tmp_path / "b.xplane.pb")
    assert tool("hlo_proto", tmp_path)["warnings"] == []


def test_module_names_stay_inside_the_folder(tmp_path):
    names = ["../up", ".._up", "x" * 1000, "bell\a"]
    trace = space_with({key: chain(name, "tanh") for key, name in enumerate(names)})
    listing = tool("hlo_proto", trace.write(tmp_path / "a.xplane.pb"), "--out", tmp_path / "out")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.xplane.pb", "out"]
    saved = {path.name for path in (tmp_path / "out").iterdir()}
    assert saved == {entry["file"] for entry in listing["modules"]}
    assert len(saved) == len(names)


@pytest.mark.parametrize("name", ["memory_viewer", "graph_viewer"])
def test_choosing_a_module(name):
    trace = RECORDED_WITH_HLO["jax-no-annotation"]
    for wrong in [], options(module_name="nothing"):
        errors = run("tool", name, trace, *wrong, code=2).stderr
        assert all(choice in errors for choice in EXPECTED["jax-no-annotation"]["modules"])
    answers = {
        run("tool", name, trace, *options(module_name=choice)).stdout
        for choice in ("jit__lambda(4)", "jit__lambda", "4")
    }
    assert len(answers) == 1


@pytest.mark.parametrize("name", ["hlo_proto", "memory_viewer", "graph_viewer"])
def test_a_trace_without_hlo_says_how_to_record_it(name):
    done = run("tool", name, RECORDED / "tf219-2rank-healthy", code=1)
    assert "no HLO" in done.stderr
    assert "enable_hlo_proto" in done.stderr


@pytest.mark.parametrize(
    ("name", "option", "advice"),
    [
        ("graph_viewer", "type=png", "short_txt"),
        ("graph_viewer", "graph_width=-1", "number of edges"),
        ("graph_viewer", "node_name=ynn", "it has ynn_fusion"),
        ("memory_viewer", "memory_space=hbm", "is a number"),
        ("memory_viewer", "memory_space=3", "it uses 0"),
    ],
)
def test_bad_options(name, option, advice):
    trace = RECORDED_WITH_HLO["jax-healthy"]
    assert advice in run("tool", name, trace, "--option", option, code=2).stderr


def nested_tuples(depth):
    shape = array()
    for _ in range(depth):
        shape = hlo.tuple_of(shape)
    return single(instruction(1, "x", "parameter", shape))


def calls(callees):
    """Computation N, counted from 1, calls the Nth of `callees`."""
    computations = [
        computation(n, f"c{n}", [instruction(n, f"i{n}", "call", array(), calls=called)], n)
        for n, called in enumerate(callees, 1)
    ]
    return hlo.module("f", computations, len(callees))


DAMAGED = {
    "truncated": (chain("f", "tanh")[:-9], "cut short"),
    "operand cycle": (
        single(*(instruction(n, f"i{n}", "tanh", array(), [3 - n]) for n in (1, 2))),
        "cycle",
    ),
    "own operand": (single(instruction(1, "a", "tanh", array(), [1])), "cycle"),
    "recursion": (calls([[1]]), "cycle"),
    "mutual recursion": (calls([[2], [1]]), "cycle"),
    "deep calls": (calls([[]] + [[n] for n in range(1, 5000)]), "nested more than 128"),
    "deep tuples": (nested_tuples(20_000), "nested more than 64"),
    "no root": (single(instruction(1, "x", "parameter", array()), root=2), "no root"),
    "huge shape": (single(instruction(1, "x", "parameter", array(2**40, 2**40))), "impossible"),
}


@pytest.mark.parametrize("case", DAMAGED)
def test_a_damaged_module_is_an_error(tmp_path, case):
    proto, cause = DAMAGED[case]
    trace = write(tmp_path, proto, "node7")
    for name in "hlo_proto", "memory_viewer", "graph_viewer":
        done = run("tool", name, trace, code=1)
        assert cause in done.stderr
        assert "node7" in done.stderr
        assert done.stdout == ""


def test_good_modules_are_kept_beside_a_damaged_one(tmp_path):
    space = space_with({1: DAMAGED["recursion"][0], 2: chain("g", "tanh")})
    listing = tool("hlo_proto", space.write(tmp_path / "a.xplane.pb"), code=3)
    assert [entry["name"] for entry in listing["modules"]] == ["g(2)"]


def test_a_long_chain_needs_no_recursion(tmp_path):
    trace = write(tmp_path, chain("f", *["tanh"] * 20_000, first_id=7 << 32))
    assert "ROOT tanh.20000 = " in run("tool", "graph_viewer", trace).stdout
    graph = run("tool", "graph_viewer", trace, *options(graph_width=10**6)).stdout
    assert len(labels(graph)) == 150
    assert "(1 operand not shown)" in graph


def test_the_replay_counts_shared_memory_once(tmp_path):
    # Older compilers name a buffer's instruction, and newer ones give its id.
    buffers = {1: ("x", MIB), 2: (2, 2 * MIB), 3: (3, 2 * MIB), 4: (4, 4 * MIB), 5: (5, MIB)}
    plan = hlo.assignment(
        buffers,
        [(MIB, [1], PARAMETER), (6 * MIB, [2, 3, 4], {}), (MIB, [5], OUTPUT | {8: 5})],
        [(ALLOC, 2), (FREE, 2), (SHARE, 3, 2), (ALLOC, 4), (FREE, 3), (FREE, 4)],
    )
    trace = write(tmp_path, chain("f", "tanh", "sine", "negate", "copy", assignment=plan))
    view = tool("memory_viewer", trace)
    assert view["heapSizes"] == [1, 3, 1, 3, 7, 5, 1]
    assert (view["peakHeapMib"], view["peakHeapSizePosition"]) == (7, 3)
    live = [(item["instructionName"], item["groupName"]) for item in view["maxHeapBySize"]]
    assert live == [("negate.3", "Temporary"), ("sine.2", "Temporary"), ("x", "Parameter")]
    assert view["maxHeapBySize"][0]["unpaddedShapeMib"] == 128 * 128 * 4 / MIB
    assert view["logicalBufferSpans"]["3"] == {"start": 2, "limit": 4}
    [output] = tool("memory_viewer", trace, *options(memory_space=5))["maxHeap"]
    assert (output["instructionName"], output["groupName"]) == ("copy.4", "Output")


@pytest.mark.parametrize(
    ("events", "cause"),
    [([(ALLOC, 1), (FREE, 1), (FREE, 1)], "freed while not in use"), ([(ALLOC, 9)], "never")],
)
def test_a_damaged_plan_is_an_error(tmp_path, events, cause):
    plan = hlo.assignment({1: (1, 8)}, [(8, [1], {})], events)
    trace = write(tmp_path, chain("f", assignment=plan))
    assert cause in run("tool", "memory_viewer", trace, code=1).stderr


def labels(graph):
    return re.findall(r'^  n\d+ \[label="(.*?)\\n', graph, re.MULTILINE)


def test_a_graph_holds_the_neighbourhood_with_times(tmp_path):
    space = space_with({1: chain("f", *["tanh"] * 9)})
    hlo.add_gpu(space, 1, [("tanh.5", "k", 10**6), ("tanh.9", "k", 3 * 10**6)])
    for host in "ab":
        space.write(tmp_path / f"{host}.xplane.pb")
    around = options(node_name="%tanh.5", graph_width=2)
    graph = run("tool", "graph_viewer", tmp_path, *around).stdout
    assert sorted(labels(graph)) == [f"tanh.{n}" for n in range(3, 8)]
    assert graph.count(" -> ") == 4
    assert "2.00 us in 2 events, 25.0% of the module" in graph


def test_names_stay_text(tmp_path):
    name = 'a"];\x1b[2J\\&lt;'
    trace = write(tmp_path, single(instruction(1, name, "parameter", array())))
    assert "\x1b" not in run("tool", "graph_viewer", trace).stdout
    graph = run("tool", "graph_viewer", trace, *options(type="graph")).stdout
    assert labels(graph) == [r"a\"];\\x1b[2J\\&amp;lt;"]


def test_long_text_says_where_an_op_comes_from(tmp_path):
    extra = {7: message({2: "jit(f)/tanh", 3: "model.py", 4: 12}), 43: "{}"}
    trace = write(tmp_path, single(instruction(1, "x", "parameter", array(2), extra=extra)))
    assert run("tool", "graph_viewer", trace, *options(type="long_txt")).stdout.endswith(
        "ENTRY %main (x: f32[2]) -> f32[2] {\n  ROOT %x = f32[2]{0} parameter(0), metadata="
        '{op_name="jit(f)/tanh" source_file="model.py" source_line=12}, backend_config={}\n}\n'
    )
