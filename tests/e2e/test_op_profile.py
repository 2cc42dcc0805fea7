"""op_profile on programs whose work is known."""

import json

import pytest
from hlo import add_gpu, array, computation, instruction, module, space_with, tuple_of
from podprof import RECORDED, run, tool
from synthetic import Pod
from xla_parity import nodes, snake_case
from xspace import message

US = 10**6
N = 1024
MATRIX_BYTES = N * N * 4
MATMUL_FLOPS = 2 * N**3
KERNELS = [
    ("gemm", "prepare", 10 * US),
    ("gemm", "multiply", 90 * US),
    ("fusion.1", "fused", 30 * US),
    ("fusion.2", "fused", 20 * US),
    ("attention", "flash", 50 * US),
]


def program():
    matrix = array(N, N)
    bodies = [
        computation(key, f"body.{key}", [
            instruction(10 * key, f"p.{key}", "parameter", matrix),
            instruction(10 * key + 1, f"add.{key}", "add", matrix, [10 * key] * 2),
            instruction(10 * key + 2, f"exp.{key}", "exponential", matrix, [10 * key + 1]),
        ], 10 * key + 2)
        for key in (1, 2)
    ]  # fmt: skip
    dimensions = {"dot_dimension_numbers": {"lhs_contracting_dimensions": ["1"]}}
    gemm = {28: "__cublas$gemm", 43: json.dumps({"gemm_backend_config": dimensions})}
    fusion = {11: "kLoop", 7: message({3: "model.py", 4: 7, 12: "fusion.1"})}
    main = [
        instruction(1, "x", "parameter", matrix),
        instruction(2, "gemm", "custom-call", tuple_of(matrix, array(99)), [1, 1], extra=gemm),
        instruction(3, "fusion.1", "fusion", matrix, [1], [1], fusion),
        instruction(4, "fusion.2", "fusion", matrix, [3], [2], fusion),
        instruction(5, "attention", "custom-call", matrix, [4], extra={28: "flash"}),
    ]
    return module("step", [*bodies, computation(3, "main", main, 5)], 3)


def write_hosts(folder, **device):
    """Two hosts, each of which runs the program three times."""
    for host in "ab":
        space = add_gpu(space_with({7: program()}), 7, KERNELS * 3, **device)
        space.write(folder / f"{host}.xplane.pb")
    return folder


def by_name(profile, tree="by_program"):
    return {path[-1]: node for path, node in nodes(profile[tree])}


def profile_of(*paths):
    return snake_case(tool("op_profile", *paths))


def test_the_tree_goes_down_to_fused_instructions(tmp_path):
    profile = profile_of(write_hosts(tmp_path))
    paths = [path for path, _ in nodes(profile["by_program_exclude_idle"])]
    group = ("by_program", "step(7)", "loop fusion", "fusion.1 and its duplicate(s)")
    assert paths[-7:] == [group] + [
        (*group, f"fusion.{key}", *inside)
        for key in (1, 2)
        for inside in ([], [f"exp.{key}"], [f"add.{key}"])
    ]
    categories = [node["name"] for node in profile["by_category_exclude_idle"]["children"]]
    assert categories == ["custom-call", "loop fusion"]
    tree = by_name(profile, "by_category")
    assert tree["fusion.2"]["xla"]["source_info"]["line_number"] == 7
    assert tree["add.2"]["metrics"]["raw_flops"] == 6 * 3 * N * N
    assert "raw_time" not in tree["add.2"]["metrics"]


def test_a_library_call_counts_once_for_all_its_kernels(tmp_path):
    gemm = by_name(profile_of(write_hosts(tmp_path)))["gemm"]["metrics"]
    assert gemm["raw_time"] == 6 * 100 * US
    assert gemm["raw_flops"] == 6 * MATMUL_FLOPS
    assert gemm["raw_bytes_accessed_array"] == [6 * 3 * MATRIX_BYTES]
    peak_flops, time_share = 2048 * 100 * 1e9, 0.5
    assert gemm["flops"] == pytest.approx(MATMUL_FLOPS / 100e-6 / peak_flops * time_share)
    assert gemm["bandwidth_utils"] == pytest.approx([3 * MATRIX_BYTES / 100e-6 / 1e12])


def test_what_the_trace_cannot_support_is_left_out(tmp_path):
    profile = profile_of(write_hosts(tmp_path, capability=(99, 0)))
    tree = by_name(profile)
    assert "raw_flops" not in tree["attention"]["metrics"]
    assert tree["attention"]["metrics"]["bandwidth_utils"] == []
    assert "flops" not in tree["gemm"]["metrics"]
    notes = " ".join(profile["notes"])
    assert "1 op (25.0% of op time)" in notes
    assert "peak flop rate is left out" in notes


def test_rocm_states_half_of_hbm3_bandwidth(tmp_path):
    gemm = by_name(profile_of(write_hosts(tmp_path, vendor="AMD", capability=(9, 4))))["gemm"]
    assert gemm["metrics"]["bandwidth_utils"] == pytest.approx([3 * MATRIX_BYTES / 100e-6 / 2e12])


def test_summaries_alone_give_all_but_the_fused_instructions(tmp_path):
    full = profile_of(write_hosts(tmp_path))
    summaries = tmp_path / "summaries"
    summaries.mkdir()
    for host in "ab":
        run("summarize", tmp_path / f"{host}.xplane.pb", "--out", summaries / f"{host}.summary")
    bare = profile_of(summaries)
    assert {name: node["metrics"] for name, node in by_name(bare).items()} == {
        name: node["metrics"]
        for name, node in by_name(full).items()
        if not name.startswith(("add", "exp"))
    }
    assert "inside 2 fusions are left out" in bare["notes"][-1]


def test_children_add_up_to_their_parent_on_a_tpu_pod(tmp_path):
    Pod("tpu", hosts=3).write(tmp_path)
    profile = profile_of(tmp_path)
    assert by_name(profile)["IDLE"]["metrics"]["raw_time"] > 0
    assert profile["by_program"]["metrics"]["flops"] > 0
    for _, node in nodes(profile["by_program"]):
        if node["children"] and "xla" not in node:
            times = [child["metrics"]["raw_time"] for child in node["children"]]
            assert times == sorted(times, reverse=True)
            assert sum(times) == node["metrics"]["raw_time"]


def test_on_a_cpu_it_has_times_alone():
    profile = profile_of(RECORDED / "jax-3rank-shardmap-slow0")
    tree = by_name(profile)
    assert tree["jit_train_step(0)"]["metrics"]["raw_time"] > tree["psum.7"]["metrics"]["raw_time"]
    assert tree["psum.7"]["xla"]["category"] == "all-reduce"
    assert "raw_flops" not in tree["dot"]["metrics"]
    assert "CPU" in profile["notes"][0]


def test_without_xla_it_says_how_to_record_it():
    profile = profile_of(RECORDED / "tf219-2rank-healthy")
    assert profile["by_program"]["children"] == []
    assert "jit_compile" in profile["notes"][0]
