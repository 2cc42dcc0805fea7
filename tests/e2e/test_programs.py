"""What summaries take from the HLO inside traces."""

import pytest
from hlo import add_gpu, array, assignment, chain, computation, instruction, module, space_with
from podprof import RECORDED, merge, run

US = 10**6
FLOPS_PER_ADD = 3  # in XLA's model of a GPU


def on_a_gpu(proto, *ops):
    return add_gpu(space_with({7: proto}), 7, [(op, "kernel", 10 * US) for op in ops])


def on_a_cpu(proto, *ops):
    space = space_with({7: proto})
    for i, op in enumerate(ops):
        line = space.plane("/host:CPU").line(1, "worker")
        line.add(op, 20 * i * US, (20 * i + 10) * US, hlo_op=op, program_id=7)
    return space


def with_a_fusion(operand=10):
    body = [
        instruction(10, "p", "parameter", array(8)),
        instruction(11, "add", "add", array(8), [operand, operand]),
    ]
    main = [
        instruction(1, "x", "parameter", array(8)),
        instruction(2, "fusion", "fusion", array(8), [1], [1], {11: "kLoop"}),
    ]
    return module("f", [computation(1, "body", body, 11), computation(2, "main", main, 2)], 2)


def warnings_of(results):
    return results["pod_viewer"]["diagnostics"]["warnings"]


def ops_of(results):
    tables = (results["op_stats"][f"{side}OpMetricsDb"] for side in ("host", "device"))
    return {op["name"]: op for table in tables for op in table["metricsDb"]}


def merge_with_and_without_sharing(tmp_path, traces):
    """A summary that is made alone reads its own programs."""
    summaries = [tmp_path / trace.name.replace(".xplane.pb", ".summary") for trace in traces]
    for trace, summary in zip(traces, summaries, strict=True):
        run("summarize", trace, "--out", summary)
    alone = merge(tmp_path / "alone", *summaries)
    for threads in "1", "7":
        assert merge(tmp_path / threads, *traces, "--threads", threads) == alone
    return alone


def test_sharing_the_program_of_real_ranks_changes_no_result(tmp_path):
    traces = sorted((RECORDED / "jax-3rank-shardmap-slow0").glob("*.pb"))
    ops = ops_of(merge_with_and_without_sharing(tmp_path, traces))
    assert ops["psum.7"]["category"] == "all-reduce"


@pytest.mark.parametrize("place", [on_a_cpu, on_a_gpu])
def test_a_host_whose_program_differs_by_one_byte_keeps_its_own(tmp_path, place):
    def program(name):
        body = [
            instruction(1, "x", "parameter", array(8)),
            instruction(2, name, "tanh", array(8), [1]),
        ]
        return module("f", [computation(1, "main", body, 2)], 1)

    names = {"a": "op.1", "b": "op.1", "c": "op.2"}
    traces = [
        place(program(op), op).write(tmp_path / f"{host}.xplane.pb") for host, op in names.items()
    ]
    ops = ops_of(merge_with_and_without_sharing(tmp_path, traces))
    assert ops["op.2"]["longName"] == "%op.2 = f32[8]{0} tanh(f32[8]{0} %x)"


def test_a_shared_program_is_costed_for_a_gpu_after_a_cpu_read_it(tmp_path):
    traces = [
        on_a_cpu(with_a_fusion(), "fusion").write(tmp_path / "a.xplane.pb"),
        on_a_gpu(with_a_fusion(), "fusion").write(tmp_path / "b.xplane.pb"),
    ]
    fusion = ops_of(merge_with_and_without_sharing(tmp_path, traces))["fusion"]
    assert int(fusion["flops"]) == 8 * FLOPS_PER_ADD


def test_every_host_with_a_damaged_program_is_named(tmp_path):
    proto = chain("f", "tanh", assignment=assignment({1: (1, 8)}, [(8, [9], {})], []))
    traces = [on_a_gpu(proto, "tanh.1").write(tmp_path / f"{host}.xplane.pb") for host in "ab"]
    warnings = warnings_of(merge_with_and_without_sharing(tmp_path, traces))
    assert [text[:5] for text in warnings if "memory peak is unknown" in text] == ["a, b:"]


@pytest.mark.parametrize(("place", "matters"), [(on_a_cpu, False), (on_a_gpu, True)])
def test_damage_inside_a_fusion_matters_only_where_ops_are_costed(tmp_path, place, matters):
    trace = place(with_a_fusion(operand=99), "fusion").write(tmp_path / "a.xplane.pb")
    results = merge(tmp_path / "out", trace)
    assert any("is damaged" in text for text in warnings_of(results)) == matters
    assert (ops_of(results)["fusion"]["category"] == "loop fusion") != matters
