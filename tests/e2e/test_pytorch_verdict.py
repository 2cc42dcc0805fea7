"""The verdict on PyTorch jobs with GPUs. A cost is checked against the job without its fault."""

import json

import kineto
import pytest
from kineto import collective, train
from podprof import merge, tool


def layers(rank, count=20, kernel_us=2000, host_us=20):
    for _ in range(count):
        rank.op("aten::mm", kernel_us, host_us)


def backward(rank, **options):
    rank.thread, start = kineto.AUTOGRAD, rank.now
    layers(rank, **options)
    rank.span("cpu_op", "autograd::engine::evaluate_function: MmBackward0", start, rank.now + 1)
    rank.thread, rank.now = kineto.MAIN, rank.now + 1


def ddp(fault, reads_loss=True):
    def step(ranks, number):
        for rank in ranks:
            options = fault(rank, number) or {}
            layers(rank, **options)
            backward(rank, **options)
        collective(ranks, 3000, blocks=False)
        for rank in ranks:
            backward(rank, count=2)
        collective(ranks, 2000)
        for rank in ranks if reads_loss else []:
            rank.synchronize()

    return step


def verdict_of(folder, ranks, **options):
    folder.mkdir(exist_ok=True)
    return merge(folder / "out", kineto.write(folder / "traces", ranks, **options))["verdict"]


def check_straggler(tmp_path, job, traces, **options):
    """`job(is_faulty)` gives the ranks. Returns the finding."""
    healthy = verdict_of(tmp_path / "healthy", job(False))
    faulty = verdict_of(tmp_path / "faulty", job(True), **options)
    assert not [f for f in healthy["findings"] if f["kind"] in ("straggler", "slow_link")]
    finding = faulty["findings"][0]
    assert finding["traces"] == traces, faulty["summary"]
    cost_ms = faulty["step_time_ms"] - healthy["step_time_ms"]
    assert finding["cost_ms_per_step"] == pytest.approx(cost_ms, rel=0.1)
    return finding


@pytest.mark.parametrize("marked", [True, False])
@pytest.mark.parametrize("reads_loss", [True, False])
def test_a_slow_gpu_is_named_with_its_op(tmp_path, marked, reads_loss):
    def job(is_faulty):
        slow = {"kernel_us": 3000} if is_faulty else {}
        return train(4, ddp(lambda rank, _: rank.rank == 2 and slow, reads_loss), marked=marked)

    finding = check_straggler(tmp_path, job, ["rank2"])
    assert (finding["cause_kind"], finding["cause"]) == ("kernel", "aten::mm")


def test_a_host_that_launches_slowly_is_named(tmp_path):
    def job(is_faulty):
        def fault(rank, _):
            return {
                "count": 400,
                "kernel_us": 100,
                "host_us": 160 if is_faulty and rank.rank else 20,
            }

        return train(2, ddp(fault))

    check_straggler(tmp_path, job, ["rank1"])


@pytest.mark.parametrize(
    "name, category, cause_kind",
    [
        (
            "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__",
            "user_annotation",
            "input",
        ),
        ("_compile.compile_inner (dynamo_timed)", "user_annotation", "compile"),
        ("<built-in function collect>", "python_function", "gc"),
        ("train.py(40): log_metrics", "python_function", "python"),
    ],
)
def test_host_time_that_starves_a_gpu_is_named(tmp_path, name, category, cause_kind):
    def job(is_faulty):
        def fault(rank, _):
            if is_faulty and rank.rank == 1:
                rank.spend(name, 30_000, category)

        return train(3, ddp(fault))

    finding = check_straggler(tmp_path, job, ["rank1"])
    assert finding["cause_kind"] == cause_kind
    assert finding["where"] == ("train.py:40" if cause_kind == "python" else "")


def test_host_time_that_the_gpus_queue_hides_costs_nothing(tmp_path):
    def fault(rank, _):
        if rank.rank == 1:
            rank.spend("log_metrics", 30_000)

    verdict = verdict_of(tmp_path, train(3, ddp(fault, reads_loss=False), steps=12))
    assert not verdict["findings"] and not verdict["cannot_tell"]


def test_communication_that_compute_hides_costs_nothing(tmp_path):
    def step(ranks, _):
        collective(ranks, 38_000, blocks=False)
        for rank in ranks:
            layers(rank)

    verdict = verdict_of(tmp_path, train(2, step))
    assert not verdict["findings"] and verdict["budget"]["communication"] < 0.01
    rows = tool("gpu_breakdown", tmp_path / "traces")["rows"]
    assert [row["overlapShare"] for row in rows] == pytest.approx([1, 1], abs=0.01)


def test_a_straggler_is_priced_with_the_transfers_that_it_exposes(tmp_path):
    def job(is_faulty):
        def step(ranks, _):
            if is_faulty:
                ranks[1].spend("augment", 40_000)
            for _ in range(8):
                for rank in ranks:
                    backward(rank, count=2)
                collective(ranks, 3500, blocks=False)
            for rank in ranks:
                rank.synchronize()

        return train(4, step)

    check_straggler(tmp_path, job, ["rank1"])


def grid(slow_rank=None, slow_group=None):
    """Eight ranks in tensor-parallel pairs, and two data-parallel groups across them."""

    def step(ranks, number):
        for _ in range(4):
            for rank in ranks:
                slow = 1.5 if rank.rank == slow_rank else 1
                layers(rank, count=5, kernel_us=slow * (2000 + 37 * (number**2 % 7)))
            for i in range(4):
                transfer_us = 6000 if i == slow_group else 500
                collective(ranks[2 * i : 2 * i + 2], transfer_us, group=f"{i + 1}", kind="mesh_tp")
        for i in range(2):
            collective(ranks[i::2], 2000, group=f"{i + 5}", kind="mesh_dp")
        for rank in ranks:
            rank.synchronize()

    return train(8, step)


def test_groups_are_kept_apart_and_carry_the_clocks_from_rank_to_rank(tmp_path):
    offsets_us = [0, 4000, -9000, 15_000, 300, -20_000, 7000, 11_000]
    check_straggler(
        tmp_path, lambda bad: grid(5 if bad else None), ["rank5"], offsets_us=offsets_us
    )
    rows = tool("collective_stats", tmp_path / "faulty/traces")["rows"]
    assert {row["module"]: row["traces"] for row in rows} == {
        **{f"mesh_tp {i + 1}": f"rank{2 * i},rank{2 * i + 1}" for i in range(4)},
        "mesh_dp 5": "rank0,rank2,rank4,rank6",
        "mesh_dp 6": "rank1,rank3,rank5,rank7",
    }
    assert {row["bytes"] for row in rows} == {4e6}


def verdict_on_cpus(folder, ranks):
    for rank in ranks:
        document = rank.document()
        document["distributedInfo"]["pg_count"] = 5
        on_cpu = [e for e in document["traceEvents"] if e["cat"] not in ("kernel", "cuda_runtime")]
        document |= {"traceEvents": on_cpu, "deviceProperties": []}
        (folder / f"rank{rank.rank}.json").write_text(json.dumps(document))
    return merge(folder / "out", folder)["verdict"]


def test_a_pause_of_each_rank_in_turn_can_be_taken_away(tmp_path):
    def step(ranks, number):
        for rank in ranks:
            rank.spend("aten::mm", 100_000, "cpu_op")
        ranks[number % 3].spend("Python GC", 90_000)
        kineto.gloo_barrier(ranks)

    finding = verdict_on_cpus(tmp_path, train(3, step, steps=13))["findings"][0]
    assert finding["pattern"] == "moving"
    assert finding["cost_ms_per_step"] == pytest.approx(90, rel=0.1)


@pytest.mark.parametrize("every, findings", [(5, 1), (1, 0)], ids=["evaluation", "teacher"])
def test_work_without_gradients_is_a_pause_unless_every_step_has_it(tmp_path, every, findings):
    def step(ranks, number):
        for rank in ranks:
            for _ in range(20 if number % every == 0 else 0):
                rank.spend("aten::linear", 10_000, "cpu_op")
            rank.span(
                "cpu_op", "aten::linear", rank.now, rank.now + 100_000, **{"Sequence number": 1}
            )
            rank.now += 100_000
        kineto.gloo_barrier(ranks)

    found = verdict_on_cpus(tmp_path, train(3, step, steps=21))["findings"]
    assert [(f["kind"], f["cause"]) for f in found] == [
        ("overhead", "evaluation under no_grad")
    ] * findings
    assert [f["cost_ms_per_step"] for f in found] == [pytest.approx(40, rel=0.2)] * findings


def test_long_steps_without_a_cause_are_not_called_healthy(tmp_path):
    job = train(2, ddp(lambda _, number: number % 5 == 3 and {"count": 80}), steps=16)
    assert "Some steps are much longer" in verdict_of(tmp_path, job)["doubts"][0]


def test_unnamed_subgroups_that_end_apart_are_no_clock_offset(tmp_path):
    def step(ranks, _):
        for rank in ranks:
            rank.spend("aten::mm", 100_000, "cpu_op")
        for pair in ranks[:2], ranks[2:]:
            kineto.gloo_barrier(pair)
        for rank in ranks:
            rank.spend("aten::mm", 50_000 if rank.rank == 2 else 10_000, "cpu_op")
        for pair in ranks[::2], ranks[1::2]:
            kineto.gloo_barrier(pair)

    finding = verdict_on_cpus(tmp_path, train(4, step))["findings"][0]
    assert finding["traces"] == ["rank2"]
    assert finding["cost_ms_per_step"] == pytest.approx(40, rel=0.1)


@pytest.mark.parametrize("transfer_ms, kinds", [(10, []), (30, ["communication_bound"])])
def test_exposed_transfer_is_a_finding_well_below_half_of_the_step(tmp_path, transfer_ms, kinds):
    def step(ranks, _):
        for rank in ranks:
            layers(rank)
        collective(ranks, 1000 * transfer_ms)

    assert [f["kind"] for f in verdict_of(tmp_path, train(2, step))["findings"]] == kinds


def test_collectives_that_hide_one_another_are_priced_together(tmp_path):
    def job(transfer_us):
        def step(ranks, _):
            for rank in ranks:
                layers(rank)
            collective(ranks, transfer_us, blocks=False)
            for rank in ranks:
                layers(rank, count=1)
            collective(ranks, transfer_us, group="1", stream=kineto.NCCL_STREAM + 1)

        return train(2, step)

    mended = verdict_of(tmp_path / "mended", job(10))
    verdict = verdict_of(tmp_path / "slow", job(30_000))
    (finding,) = verdict["findings"]
    assert finding["kind"] == "communication_bound"
    cost_ms = verdict["step_time_ms"] - mended["step_time_ms"]
    assert finding["cost_ms_per_step"] == pytest.approx(cost_ms, rel=0.1)


def test_much_transfer_is_a_finding_though_uneven_work_would_take_part_of_its_place(tmp_path):
    def step(ranks, _):
        for slow in ranks:
            collective(ranks, 40_000, blocks=False)
            for rank in ranks:
                layers(rank, count=15 if rank is slow else 5)
                rank.wait_for_collectives()

    verdict = verdict_of(tmp_path, train(2, step))
    assert verdict["budget"]["communication"] > 0.3
    assert [finding["kind"] for finding in verdict["findings"]] == ["communication_bound"]


def test_a_group_that_is_slower_than_those_of_its_kind_is_a_slow_link(tmp_path):
    finding = check_straggler(
        tmp_path, lambda bad: grid(slow_group=1 if bad else None), ["rank2", "rank3"]
    )
    assert finding["kind"] == "slow_link"


def test_a_slow_stage_is_priced_through_its_sends(tmp_path):
    def job(is_faulty):
        def step(ranks, _):
            def work(rank):
                layers(rank, count=5, kernel_us=3500 if is_faulty and rank.rank == 1 else 2000)

            for order in ranks, ranks[::-1]:
                for rank, following in zip(order, order[1:], strict=False):
                    work(rank)
                    collective([rank, following], 300, ["send", "recv"], kind="mesh_pp")
                work(order[-1])
            for rank in ranks:
                rank.synchronize()

        return train(3, step)

    check_straggler(tmp_path, job, ["rank1"])


def test_a_stage_with_more_layers_is_priced_against_an_even_split(tmp_path):
    def job(is_faulty):
        counts = [4, 12, 4, 4] if is_faulty else [6] * 4

        def step(ranks, _):
            for tick in range(8 + 3):
                for rank in reversed(ranks):
                    if 0 <= tick - rank.rank < 8:
                        layers(rank, count=counts[rank.rank], kernel_us=1000)
                        if rank is not ranks[-1]:
                            pair = ranks[rank.rank : rank.rank + 2]
                            collective(pair, 100, ["send", "recv"], kind="mesh_pp")
            collective(ranks, 100)
            for rank in ranks:
                rank.synchronize()

        return train(4, step)

    assert "Split the layers" in check_straggler(tmp_path, job, ["rank1"])["next_step"]


def test_a_wait_in_gloo_beside_nccl_is_not_the_waiters_fault(tmp_path):
    def job(is_faulty):
        def step(ranks, number):
            ddp(lambda *_: None)(ranks, number)
            if is_faulty:
                ranks[0].spend("save_checkpoint", 40_000)
            kineto.gloo_barrier(ranks)

        return train(4, step)

    assert check_straggler(tmp_path, job, ["rank0"])["cause"] == "save_checkpoint"


def test_a_recompile_costs_its_slow_first_run_too(tmp_path):
    def job(is_faulty):
        def fault(rank, number):
            if is_faulty and number % 4 == 2:
                rank.spend("_compile.compile_inner (dynamo_timed)", 300_000)
                return {"kernel_us": 5000}

        return train(2, ddp(fault), steps=17)

    slow, fast = verdict_of(tmp_path / "slow", job(True)), verdict_of(tmp_path / "fast", job(False))
    finding = slow["findings"][0]
    assert (finding["kind"], finding["cause_kind"]) == ("overhead", "compile")
    assert finding["cost_ms_per_step"] == pytest.approx((300 + 120) / 4, rel=0.05)
    assert not fast["findings"]


def test_ranks_that_compile_together_at_unequal_speeds_are_no_stragglers(tmp_path):
    def fault(rank, number):
        if number % 4 == 2:
            is_slower = number // 4 % 2 == rank.rank
            rank.spend("_compile.compile_inner (dynamo_timed)", 400_000 if is_slower else 300_000)

    [finding] = verdict_of(tmp_path, train(2, ddp(fault), steps=17))["findings"]
    assert finding["cost_ms_per_step"] == pytest.approx(400 / 4, rel=0.05)


def test_a_job_that_cannot_launch_fast_enough_is_told_so(tmp_path):
    def job(host_us):
        return train(2, ddp(lambda *_: {"count": 500, "kernel_us": 20, "host_us": host_us}))

    slow, fast = verdict_of(tmp_path / "slow", job(60)), verdict_of(tmp_path / "fast", job(6))
    finding = slow["findings"][0]
    assert finding["kind"] == "overhead" and "CUDA graphs" in finding["next_step"]
    cost_ms = slow["step_time_ms"] - fast["step_time_ms"]
    assert finding["cost_ms_per_step"] == pytest.approx(cost_ms, rel=0.1)


def test_a_graphs_kernels_belong_to_the_op_and_step_that_launched_it(tmp_path):
    def step(ranks, number):
        correlation = ranks[0].launch("CompiledFunction", 30, "cudaGraphLaunch")
        for _ in range(10):
            ranks[0].run("fused", 1000 * (number + 1), correlation)

    traces = kineto.write(tmp_path, train(1, step, steps=4))
    kernel = tool("kernel_stats", traces)["reports"][0]
    assert (kernel["opName"], kernel["occurrences"]) == ("CompiledFunction", 40)
    steps = tool("input_pipeline_analyzer", traces)["stepDetails"]
    assert {step["stepNumber"]: step["deviceComputeMs"] for step in steps} == pytest.approx(
        {10: 10.5, 11: 20.5, 12: 30.5, 13: 40.5}
    )
