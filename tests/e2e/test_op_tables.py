"""Op times, programs and scopes, on small programs whose times were measured from outside."""

import hlo
import pytest
from podprof import FIXTURES, merge, run, tool
from pytest import approx
from synthetic import US
from xspace import Space


def trace(name):
    return FIXTURES / f"ops/{name}.xplane.pb"


def rows_of(*paths):
    return tool("tensorflow_stats", *paths)["withoutIdle"]["tfStatsRecord"]


def total_ms(name):
    return {row["opName"]: row["totalTimeInUs"] / 1000 for row in rows_of(trace(name))}


def test_an_op_that_goes_on_in_the_pool_lasts_until_its_end():
    assert total_ms("dot") == {"dot_general.1": approx(67.4, abs=0.1)}


def test_an_end_that_is_recorded_after_the_next_op_does_not_count_that_op():
    assert total_ms("dot_then_sine") == approx({"dot_general.1": 70, "wrapped_sine": 45}, rel=0.05)


def test_a_loop_holds_its_body_and_does_not_count_it_again():
    rows = {row["opName"]: row for row in rows_of(trace("scan"))}
    body = [rows[name]["totalTimeInUs"] for name in ("ynn_fusion", "wrapped_tanh", "wrapped_add")]
    assert sum(body) == approx(64_000, rel=0.01)
    assert sum(body) <= rows["while.5"]["totalTimeInUs"] <= sum(body) * 1.05
    assert rows["while.5"]["totalSelfTimeInUs"] < 200


def test_eager_ops_are_counted_by_their_dispatch():
    found = {
        row["opName"]: (row["occurrences"], round(row["totalTimeInUs"]), row["isEager"])
        for row in rows_of(trace("eager"))
    }
    assert found == {"MatMul": ("5", 19675, True), "Relu": ("5", 2163, True)}


def test_named_scopes_are_in_the_table_and_the_timeline():
    scopes = {row["opName"]: row["scope"] for row in rows_of(trace("scopes"))}
    assert scopes["ynn_fusion.1"] == "jit(net)/encoder/dot_general"
    assert scopes["ynn_fusion"] == "jit(net)/decoder/dot_general"
    events = tool("trace_viewer", trace("scopes"))["traceEvents"]
    shown = {(e["name"], e["args"]["scope"]) for e in events if e.get("name") in scopes}
    assert shown == set(scopes.items())


@pytest.mark.parametrize("name", ["dot", "dot_then_sine", "scan"])
def test_the_timeline_agrees_with_the_table(name):
    table, drawn = total_ms(name), {}
    for event in tool("trace_viewer", trace(name))["traceEvents"]:
        if event.get("name") in table:
            drawn[event["name"]] = drawn.get(event["name"], 0) + event["dur"] / 1000
    assert drawn == approx(table)


def test_ops_of_one_name_have_a_row_for_each_program():
    programs = [r["program"] for r in rows_of(trace("modules")) if r["opName"] == "ynn_fusion"]
    assert len(set(programs)) == len(programs) == 4 and "jit_loop(6)" in programs


def test_the_graph_viewer_asks_for_a_module_only_if_several_have_the_op():
    def graph(op, code):
        options = ("--option", f"node_name={op}")
        return run("tool", "graph_viewer", trace("modules"), *options, code=code)

    assert "multiply_add_fusion" in graph("multiply_add_fusion", 0).stdout
    assert graph("ynn_fusion", 2).stderr.count("jit_") == 4


def running(folder, host, module, proto, us, device):
    """A host that runs tanh.1 once, in a program with the id 7."""
    space = hlo.space_with({7: proto} if proto else {})
    if device == "gpu":
        hlo.add_gpu(space, 7, [("tanh.1", "kernel", us * US)])
    else:
        line = space.plane("/host:CPU").line(1, "worker")
        line.add("tanh.1", 0, us * US, hlo_op="tanh.1", hlo_module=module, program_id=7)
    return space.write(folder / f"{host}.xplane.pb")


@pytest.mark.parametrize("device, with_hlo", [("cpu", True), ("cpu", False), ("gpu", True)])
def test_programs_that_share_an_id_on_different_hosts_stay_apart(tmp_path, device, with_hlo):
    paths = [
        running(tmp_path, host, name, with_hlo and hlo.chain(name, "tanh"), us, device)
        for host, name, us in [("a", "train", 10), ("b", "evaluate", 200), ("c", "train", 30)]
    ]
    found = {row["program"]: row["totalTimeInUs"] for row in rows_of(*paths)}
    assert found == {"train(7)": 40, "evaluate(7)": 200}
    tree = tool("op_profile", *paths)["byProgramExcludeIdle"]
    programs = [child["name"] for child in tree["children"]]
    assert programs == (["evaluate(7)", "train(7)"] if with_hlo else [])


def test_so_do_programs_that_share_their_name_too(tmp_path):
    paths = [
        running(tmp_path, "a", "stage", hlo.chain("stage", "tanh"), 10, "cpu"),
        running(tmp_path, "b", "stage", hlo.chain("stage", "tanh", "sine"), 200, "cpu"),
    ]
    found = {row["program"]: row["totalTimeInUs"] for row in rows_of(*paths)}
    assert found == {"stage(7)": 10, "stage(7)@b": 200}


@pytest.mark.parametrize("op, advised", [("command_buffer", True), ("tanh.1", False)])
def test_kernels_under_command_buffers_come_with_the_flag_that_shows_them(tmp_path, op, advised):
    space = hlo.add_gpu(Space("host"), 7, [(op, "gemm", 30 * US), ("sine.2", "sine", 10 * US)])
    path = space.write(tmp_path / "host.xplane.pb")
    texts = [
        run("tool", "tensorflow_stats", path).stderr,
        run("tool", "kernel_stats", path).stderr,
        " ".join(tool("op_profile", path)["notes"]),
        " ".join(merge(tmp_path / "out", path)["pod_viewer"]["diagnostics"]["warnings"]),
    ]
    for text in texts:
        assert ("75% of the op time" in text and "enable_command_buffer=" in text) == advised
