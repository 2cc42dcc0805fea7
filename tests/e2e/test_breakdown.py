"""Where the time of a step goes, on small jobs whose times were measured from outside."""

import pytest
from podprof import FIXTURES, tool
from pytest import approx
from synthetic import US
from xspace import Space

HOST, COMPILATION, OTHER = "4", "8", "9"
SLOW_MAP = FIXTURES / "ops/slow_map.xplane.pb"  # sleeps 300 ms for each element, behind prefetch


def steps_of(name):
    answer = tool("pod_viewer", FIXTURES / f"ops/{name}.xplane.pb")
    steps = answer["podStatsSequence"]["podStatsMap"]
    return [core for step in steps for core in step["podStatsPerCore"].values()]


@pytest.mark.parametrize(
    "name, calls_ms", [("jax_recompiles", [0, 101.1, 0]), ("tf_recompiles", [14.7, 106.6, 0])]
)
def test_a_call_that_compiles_is_in_the_compilation_column(name, calls_ms):
    """TensorFlow traces a graph in the first step, and compiles with XLA in the second."""
    found = [step["stepBreakdownUs"][COMPILATION] / 1000 for step in steps_of(name)]
    assert found == approx(calls_ms, rel=0.15)
    analysis = tool("input_pipeline_analyzer", FIXTURES / f"ops/{name}.xplane.pb")
    assert [step["hostCompileMs"] for step in analysis["stepDetails"]] == approx(found)


def test_an_op_that_goes_on_in_the_pool_is_compute():
    steps = steps_of("dot")
    assert sum(step["stepBreakdownUs"][HOST] for step in steps) > 67_000
    assert sum(step["stepBreakdownUs"][OTHER] for step in steps) < 2_000


def test_an_op_that_runs_after_its_launch_is_compute_of_the_step_that_it_runs_in(tmp_path):
    space = Space()
    main, pool = (space.plane("/host:CPU").line(key, "thread") for key in (1, 2))
    for step in range(3):
        start = step * 1000 * US
        main.add("train", start, start + 1000 * US, _r=1, step_num=step)
        main.add("log", start + 10 * US, start + 20 * US)
        pool.add("dot.1", start + 100 * US, start + 900 * US, hlo_op="dot.1", program_id=1)
    analysis = tool("input_pipeline_analyzer", space.write(tmp_path / "host.xplane.pb"))
    assert [step["hostComputeMs"] for step in analysis["stepDetails"]] == approx([0.81] * 3)


def test_pytorch_xla_has_a_step_for_each_sync():
    """Eight steps took 23.6 ms each, and the last has no end."""
    durations = [step["totalDurationUs"] for step in steps_of("torch_xla")]
    assert durations == approx([23_600] * 7, rel=0.1)


def test_prefetch_is_not_blamed_for_an_element_begun_before_the_window():
    row = tool("tf_data_bottleneck_analysis", SLOW_MAP)["bottleneckAnalysis"][0]
    assert row["iteratorName"] == "Map" and "prefetch" not in row["suggestion"]
    assert int(row["iteratorLatencyPs"]) == approx(300e9, rel=0.01)


def test_a_wait_in_prefetch_is_no_preprocessing():
    """Two of the three elements were made inside the window."""
    breakdown = tool("input_pipeline_analyzer", SLOW_MAP)["inputTimeBreakdown"]
    assert breakdown["preprocessingUs"] == approx(600_000, rel=0.01)
