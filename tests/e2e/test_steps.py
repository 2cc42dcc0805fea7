"""One trace's steps: the sweep, markers, and inference."""

import pytest
import xspace
from podprof import RECORDED, merge
from synthetic import US, Pod
from xspace import Space

DEVICE, COLLECTIVES, HOST, INPUT, OTHER = "1", "3", "4", "6", "9"


@pytest.fixture
def results_of(tmp_path):
    def merged(source):
        if isinstance(source, Space):
            (tmp_path / "host.xplane.pb").write_bytes(source.encode())
            source = tmp_path / "host.xplane.pb"
        paths = source.write(tmp_path) if isinstance(source, Pod) else [source]
        return merge(tmp_path / "out", *paths)

    return merged


def records(results):
    steps = results["pod_viewer"]["podStatsSequence"]["podStatsMap"]
    assert steps
    return [record for step in steps for record in step["podStatsPerCore"].values()]


def columns(record):
    return {column: us for column, us in record["stepBreakdownUs"].items() if us}


def host_trace(*events):
    """Events are (name, start, end, stats), in microseconds, on one thread."""
    space = Space()
    line = space.plane("/host:CPU").line(1, "python")
    for name, start, end, stats in events:
        line.add(name, start * US, end * US, **stats)
    return space


def test_each_moment_goes_to_the_highest_kind_and_instants_take_no_time(results_of):
    space = host_trace(
        ("train", 0, 1000, {"_r": 1, "step_num": 7}),
        ("instant", 100, 100, {}),
        ("outer", 200, 700, {}),
        ("IteratorGetNext", 250, 350, {}),
        ("sum:CollectiveReduceV2", 400, 650, {"instance_key": 1}),
    )
    (record,) = records(results_of(space))
    assert columns(record) == {HOST: 150, INPUT: 100, COLLECTIVES: 250, OTHER: 500}
    assert (record["stepNum"], record["bottleneck"]) == (7, "All others")


def test_a_step_without_work_is_left_out_and_counted(results_of):
    results = results_of(
        host_trace(
            ("train", 0, 100, {"_r": 1, "step_num": 1}),
            ("train", 200, 300, {"_r": 1, "step_num": 2}),
            ("matmul:MatMul", 210, 220, {}),
        )
    )
    assert [record["stepNum"] for record in records(results)] == [2]
    assert "host: 1 incomplete step left out" in results["pod_viewer"]["diagnostics"]["info"]


def test_markers_win_over_a_loop_inside_the_function(results_of):
    verdict = results_of(RECORDED / "single/tf219-graph-loop.xplane.pb")["verdict"]
    assert (verdict["steps"], verdict["steps_inferred"]) == (3, False)


@pytest.mark.parametrize("name", ["jax-no-annotation", "tf219-keras3-slow-map"])
def test_ten_unmarked_launches_give_nine_inferred_steps(results_of, name):
    results = results_of(RECORDED / f"single/{name}.xplane.pb")
    assert (results["verdict"]["steps"], results["verdict"]["steps_inferred"]) == (9, True)
    assert "inferred from" in results["pod_viewer"]["diagnostics"]["info"][0]


def test_bursts_of_small_programs_are_not_taken_for_steps(results_of):
    events = []
    for start in range(0, 10_000, 1000):
        events += [("PjitFunction(add)", start + i * 10, start + i * 10 + 9, {}) for i in range(20)]
        events.append(("PjitFunction(update)", start + 300, start + 400, {}))
    assert [r["totalDurationUs"] for r in records(results_of(host_trace(*events)))] == [1000] * 9


@pytest.mark.parametrize("only_ops", [False, True])
@pytest.mark.parametrize(("runs_ahead", "expected"), [(True, {1000}), (False, set())])
def test_launches_in_bursts_are_steps_if_their_runs_come_later(
    results_of, runs_ahead, expected, only_ops
):
    launches = [step // 8 * 8000 + step % 8 * 20 for step in range(32)]
    space = host_trace(*(("PjitFunction(f)", start, start + 15, {}) for start in launches))
    pool = space.plane("/host:CPU").line(2, "pool")
    for step, launch in enumerate(launches):
        start, length = (step * 1000 + 20, 900) if runs_ahead else (launch + 2, 10)
        run = {"run_id": step + 1, "device_ordinal": 0}
        if not only_ops:
            pool.add("ThunkExecutor::Execute", start * US, (start + length) * US, **run)
        pool.add(
            "dot.1",
            start * US + 1,
            (start + length) * US,
            hlo_op="dot.1",
            hlo_module="jit_f",
            **run,
        )
    steps = results_of(space)["pod_viewer"]["podStatsSequence"]["podStatsMap"]
    assert {step["podStatsPerCore"]["0"]["totalDurationUs"] for step in steps} == expected


def test_iterations_of_a_loop_that_fetches_input_are_steps(results_of):
    events = []
    for i in range(6):
        stats = {"id": 5, "iter_num": i}
        events.append(("ExecutorState::Process", i * 100, i * 100 + 80, stats))
        events.append(("IteratorGetNextOp::DoCompute", i * 100 + 10, i * 100 + 30, stats))
    steps = records(results_of(host_trace(*events)))
    assert [columns(step) for step in steps] == [{HOST: 60, INPUT: 20, OTHER: 20}] * 5


def test_launches_on_a_line_of_their_own_lead_to_their_kernels(results_of):
    space = Space()
    host, stream = space.plane("/host:CPU"), space.plane("/device:GPU:0").line(1, "Stream")
    host.line(1, "python").add("train", 0, 1000 * US, _r=1, step_num=1)
    host.line(2, "Host Threads/7").add("hipModuleLaunchKernel", 10 * US, 20 * US, correlation_id=3)
    stream.add("gemm.kd", 100 * US, 700 * US, correlation_id=3)
    (record,) = records(results_of(space))
    assert columns(record)[DEVICE] == 600


@pytest.mark.parametrize("kind", ["tf-gpu", "jax-gpu", "tpu"])
def test_accelerators_have_real_columns(results_of, kind):
    for record in records(results_of(Pod(kind, input_us=500))):
        times = columns(record)
        assert record["bottleneck"] == "Device compute"
        assert times[COLLECTIVES] >= 400
        assert sum(times.values()) == pytest.approx(record["totalDurationUs"])
        assert kind == "jax-gpu" or times[INPUT] >= 500


def test_a_short_loop_inside_one_long_call_is_not_the_training_loop(results_of):
    turns = [(i * 100, i) for i in range(6)] + [(50_000, 0)]
    events = [("ExecutorState::Process", at, at + 80, {"id": 5, "iter_num": i}) for at, i in turns]
    results = results_of(host_trace(*events))
    assert results["verdict"]["steps"] == 0
    assert "capture for longer" in results["pod_viewer"]["diagnostics"]["warnings"][0]


def test_the_order_of_events_in_the_file_does_not_matter(results_of, monkeypatch):
    in_order = results_of(Pod("tf-gpu"))
    monkeypatch.setattr(
        xspace, "sorted", lambda events: sorted(events, reverse=True), raising=False
    )
    assert results_of(Pod("tf-gpu"))["pod_viewer"] == in_order["pod_viewer"]


def test_collectives_reach_their_steps_among_groups_that_the_recorder_made(results_of):
    events = []
    for step in range(4):
        at, group = step * 100, step * 3
        events.append(("train", at, at + 90, {"group_id": group}))
        events.append(("sum:CollectiveReduceV2", at + 10, at + 40, {"instance_key": step}))
        events.append(("FunctionRun", at + 92, at + 94, {"group_id": group + 2}))
    steps = records(results_of(host_trace(*events)))
    assert [columns(step) for step in steps] == [{COLLECTIVES: 30, OTHER: 60}] * 4


@pytest.mark.parametrize(
    ("producers", "consumers", "linked"),
    [(1, 1, True), (3, 100, True), (100, 3, True), (63, 64, True), (64, 64, False)],
)
def test_a_link_holds_unless_many_share_its_id_on_both_sides(
    results_of, producers, consumers, linked
):
    link = xspace.Unsigned(2**63 + 5)
    space = host_trace(
        ("train", 0, 1000, {"_r": 1, "step_num": 7}),
        ("work", 1, 101, {}),
        *(("send", 200 + i, 200 + i, {"_pt": 3, "_p": link}) for i in range(producers)),
    )
    pool = space.plane("/host:CPU").line(2, "pool")
    for i in range(consumers):
        pool.add("task", (400 + i) * US, (401 + i) * US, _ct=3, _c=link)
    pool.add("other kind", 600 * US, 700 * US, _ct=4, _c=link)
    pool.add("next id", 700 * US, 800 * US, _ct=3, _c=xspace.Unsigned(link + 1))
    (step,) = records(results_of(space))
    assert columns(step)[HOST] == 100 + linked * consumers


def test_one_name_in_two_programs_on_one_thread_is_two_ops(results_of):
    runs = [(1, 10), (1, 10), (2, 7), (1, 10), (2, 7)]
    events = [
        ("fusion", 100 * i, 100 * i + us, {"hlo_op": "fusion", "program_id": program})
        for i, (program, us) in enumerate(runs)
    ]
    ops = results_of(host_trace(*events))["op_stats"]["hostOpMetricsDb"]["metricsDb"]
    times = {op["hloModuleId"]: int(op["timePs"]) for op in ops if op["name"] == "fusion"}
    assert times == {"1": 30 * US, "2": 14 * US}
