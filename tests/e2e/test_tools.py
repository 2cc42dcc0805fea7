"""What the tools add to the references: many hosts, planted truth, CSV and options."""

import csv
import io

import pytest
from parity import TOOLS
from podprof import RECORDED, run, tool
from pytest import approx
from synthetic import Pod, Slow
from xspace import Space, read_events

MIB = 1 << 20


def op_rows(*paths, table="withIdle"):
    return {row["opName"]: row for row in tool("tensorflow_stats", *paths)[table]["tfStatsRecord"]}


def csv_rows(name, *paths):
    output = run("tool", name, *paths, "--format", "csv", text=False).stdout.decode()
    return list(csv.DictReader(io.StringIO(output, newline="")))


@pytest.mark.parametrize("kind", ["jax-gpu", "tpu"])
def test_argument_order_changes_no_byte(kind, tmp_path):
    paths = Pod(kind, hosts=3, steps=4, jitter=0.02, memory=True, sparse_cores=1).write(tmp_path)
    for name in TOOLS:
        forward = run("tool", name, *paths, "--format", "pb", text=False).stdout
        assert run("tool", name, *paths[::-1], "--format", "pb", text=False).stdout == forward


@pytest.mark.parametrize("name", TOOLS)
def test_all_recorded_traces_go_through(name):
    paths = list(RECORDED.rglob("*.xplane.pb"))
    assert tool(name, *paths)


@pytest.mark.parametrize("kind", ["tf-gpu", "tf-cpu", "tpu"])
def test_the_input_bound_host_is_named(kind, tmp_path):
    pod = Pod(kind, hosts=4, slow=[Slow(2, 5000, where="input")])
    answer = tool("input_pipeline_analyzer", *pod.write(tmp_path))
    assert answer["worstHost"] == "node02"
    shares = [host["inputPercent"] for host in answer["hosts"]]
    step = pod.schedule[-1][2]
    planted = 100 * (step.input_end - step.input_start) / (step.end - step.start)
    assert shares[2] == approx(planted, abs=1) and max(shares[:2] + shares[3:]) < 3
    assert answer["inputPercent"] == approx(shares[2], abs=0.1)
    verdict = answer["recommendation"]["bottleneckAnalysis"]
    assert verdict["inputClassification"] == "host" and "node02" in verdict["inputStatement"]


def test_a_healthy_pod_is_not_input_bound(tmp_path):
    page = tool("overview_page", *Pod(hosts=3).write(tmp_path))
    assert page["recommendation"]["bottleneck"] == "device"
    assert page["runEnvironment"]["deviceCoreCount"] == 6


def test_copies_under_cuptis_names_are_not_compute(tmp_path):
    pod = Pod(hosts=1, devices=1, copy_us=500)
    step = tool("input_pipeline_analyzer", *pod.write(tmp_path))["stepDetails"][0]
    assert step["outputMs"] == approx(0.01)
    assert step["deviceComputeMs"] == approx(6.25)
    assert step["hostToDeviceMs"] == approx(0.5)


def test_a_slow_kernel_is_one_row_that_names_its_host(tmp_path):
    pod = Pod(hosts=5, slow=[Slow(3, 900, op=1)])
    paths = pod.write(tmp_path)
    rows = [r for r in tool("kernel_stats", *paths)["reports"] if "layer_1/" in r["opName"]]
    assert len(rows) == 1 and rows[0]["occurrences"] == pod.hosts * pod.devices * pod.steps
    for spread in rows[0]["spread"], op_rows(*paths)["model/layer_1/Relu"]["spread"]:
        assert (spread["traces"], spread["slowestTrace"]) == (5, "node03")
        assert (spread["medianUs"], spread["slowestUs"]) == approx((700, 1600))


def test_sparse_cores_have_their_own_columns(tmp_path):
    pod = Pod("tpu", sparse_cores=2)
    step = tool("input_pipeline_analyzer", *pod.write(tmp_path))["stepDetails"][0]
    assert (step["scStepTimeMs"], step["scComputeTimeMs"]) == approx((0.5, 0.249))
    assert step["allReduceComputeTimeMs"] == approx(0.4)


def test_the_pods_highest_memory_peak_is_named(tmp_path):
    paths = Pod(hosts=3, memory=True).write(tmp_path) + [
        RECORDED / "single/jax-no-annotation.xplane.pb"
    ]
    answer = tool("memory_profile", *paths)
    assert [int(peak["peakBytes"]) // MIB for peak in answer["peaks"]] == [533, 539, 545]
    assert answer["highestPeak"]["memoryId"] == "node02/GPU_0_bfc"
    assert answer["tracesWithoutEvents"] == ["jax-no-annotation"]
    chosen = tool("memory_profile", *paths, "--option", "hosts=node[00-01]")
    assert chosen["highestPeak"]["trace"] == "node01"
    last = chosen["memoryProfilePerAllocator"]["node01/GPU_0_bfc"]["sampledTimelineSnapshots"][-1]
    assert last["activityMetadata"]["tfOpName"] == "model/layer_5/Relu"


def test_sampling_keeps_a_brief_peak(tmp_path):
    space = Space()
    line = space.plane("/host:CPU").line(1)
    for i in range(5003):
        used = 999 if i == 4321 else 100 + i % 7
        line.add("MemoryAllocation", i, i, allocator_name="a", bytes_allocated=used, addr=8)
    answer = tool("memory_profile", space.write(tmp_path / "a.xplane.pb"))
    timeline = answer["memoryProfilePerAllocator"]["a"]["sampledTimelineSnapshots"]
    assert len(timeline) == 1000
    assert max(int(point["aggregationStats"]["heapAllocatedBytes"]) for point in timeline) == 999


def test_tables_are_whole_unless_limited(tmp_path):
    paths = Pod(hosts=1, devices=1, steps=1, ops=1100).write(tmp_path)
    assert len(tool("kernel_stats", *paths)["reports"]) == 1102
    assert sum("layer_" in name for name in op_rows(*paths)) == 1100
    assert len(tool("kernel_stats", *paths, "--option", "limit=7")["reports"]) == 7
    assert (
        "number of rows"
        in run("tool", "kernel_stats", *paths, "--option", "limit=x", code=2).stderr
    )


def test_csv_has_the_rows_of_the_json(tmp_path):
    paths = Pod().write(tmp_path)
    rows = csv_rows("framework_op_stats", *paths)
    expected = tool("tensorflow_stats", *paths)["withIdle"]["tfStatsRecord"]
    assert [(row["op_name"], float(row["total_time_in_us"])) for row in rows] == [
        (row["opName"], row["totalTimeInUs"]) for row in expected
    ]
    kernel = csv_rows("kernel_stats", *paths)[0]
    assert (kernel["grid_dim"], kernel["spread_traces"]) == ("6x2x1", "2")


def test_no_name_becomes_a_formula_in_csv(tmp_path):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", "  =1"]
    plain = ['say "a",b\nc', "ядро"]
    space = Space()
    line = space.plane("/device:GPU:0").line(1)
    for i, name in enumerate(formulas + plain):
        line.add(name, i * 10_000, i * 10_000 + 5000, kernel_details="regs:1", correlation_id=i)
    rows = csv_rows("kernel_stats", space.write(tmp_path / "=host.xplane.pb"))
    assert {row["name"] for row in rows} == {f"'{name}" for name in formulas} | set(plain)
    assert rows[0]["spread_slowest_trace"] == "'=host"


def test_a_hosts_name_is_text_in_html_statements(tmp_path):
    path = Pod(hosts=1, input_us=9000).space(0).write(tmp_path / "<b>&.xplane.pb")
    page = tool("overview_page", path)
    assert "&lt;b&gt;&amp;" in page["recommendation"]["statement"]
    assert page["inputAnalysis"]["worstHost"] == "<b>&"


def test_an_unknown_tool_lists_the_known_ones():
    message = run("tool", "overview", RECORDED, code=2).stderr
    assert all(name in message for name in [*TOOLS, "framework_op_stats"])


@pytest.mark.parametrize("rank", range(3))
def test_xla_op_times_on_cpu_equal_an_independent_sum(rank):
    path = RECORDED / f"jax-3rank-slow1/rank{rank}.xplane.pb"
    expected = {}
    for name, duration_ps, stats in read_events(path.read_bytes()):
        if "hlo_op" in stats:
            count, total = expected.get(name, (0, 0))
            expected[name] = count + 1, total + duration_ps / 1e6
    rows = op_rows(path, table="withoutIdle")
    assert expected and rows.keys() == expected.keys()
    for name, row in rows.items():
        assert (int(row["occurrences"]), row["totalTimeInUs"]) == approx(expected[name])
