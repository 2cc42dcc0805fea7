"""podprof diff, on pods whose difference is planted."""

import json

import podprof
import pytest
from podprof import RECORDED
from synthetic import US, Pod, Slow
from xspace import Space

PARTIAL, REGRESSION = 3, 4
EXTRA_MS = 0.8


def diff(*args, code=0):
    return json.loads(podprof.run("diff", *args, "--json", code=code).stdout)


@pytest.fixture(scope="module")
def before(tmp_path_factory):
    return Pod("jax-gpu").write_run(tmp_path_factory.mktemp("before"))


@pytest.fixture(scope="module")
def after(tmp_path_factory):
    """One kernel is slower on every device, which is 11% of the step. The window is longer too."""
    slow = [Slow(host, EXTRA_MS * 1000) for host in range(2)]
    return Pod("jax-gpu", steps=13, slow=slow).write_run(tmp_path_factory.mktemp("after"))


def test_the_planted_change_leads_every_list(before, after):
    result = diff(before, after)
    assert (result["format"], result["gate"], result["warnings"]) == (1, "none", [])
    assert result["b"]["step_time_ms"] - result["a"]["step_time_ms"] == pytest.approx(EXTRA_MS)
    assert result["breakdown"][0]["name"] == "Device compute"
    for table in ("breakdown", "device_ops", "kernels"):
        first, *rest = [row["change_ms"] for row in result[table]]
        assert first == pytest.approx(EXTRA_MS)
        assert rest == pytest.approx([0] * len(rest), abs=1e-6)
    text = podprof.run("diff", before, after).stdout
    assert "Step time: +0.800 ms" in text and result["device_ops"][0]["name"] in text


def test_a_run_that_recompiles_fails_the_gate_and_the_budget_says_why(tmp_path):
    runs = [podprof.unpack_case(name, tmp_path) for name in ("llm-healthy", "llm-all-recompile")]
    result = diff(*runs, "--fail-over", "10%", code=REGRESSION)
    assert result["budget"][0]["name"] == "compile"


def test_gate(before, after):
    assert diff(before, after, "--fail-over", "5%", code=REGRESSION)["gate"] == "regression"
    assert diff(before, after, "--fail-over", "15%")["gate"] == "passed"
    assert diff(after, before, "--fail-over", "5%")["gate"] == "passed"
    assert "Passed" in podprof.run("diff", before, before, "--fail-over", "0%").stdout


def test_broken_steps_at_the_edges_change_no_op(tmp_path):
    pod = Pod("tf-cpu", hosts=1, steps=4)
    whole, ragged = pod.space(0), pod.space(0)
    starts = [step[0].start for step in pod.schedule]
    for space, edge in ((whole, []), (ragged, [pod.schedule[-1][0].end + 500 * US])):
        for start in starts + edge:
            space.plane("/host:CPU").line(99).add("extra:Relu", start, start + 300 * US)
    result = diff(whole.write(tmp_path / "a.xplane.pb"), ragged.write(tmp_path / "b.xplane.pb"))
    assert "extra" in [row["name"] for row in result["host_ops"]]
    assert result["host_ops"][0]["change_ms"] == pytest.approx(0, abs=1e-9)


def test_new_and_gone_ops(before, tmp_path):
    more = Pod("jax-gpu", ops=7).write_run(tmp_path)
    assert " new " in podprof.run("diff", before, more).stdout
    assert " gone " in podprof.run("diff", more, before).stdout


def test_gate_fails_without_steps(before, tmp_path):
    space = Space()
    space.plane("/host:CPU").line(1).add("once:MatMul", 0, 1000 * US)
    stepless = space.write(tmp_path / "once.xplane.pb")
    assert not diff(before, stepless)["per_step"]
    for runs in ((before, stepless), (stepless, before)):
        assert "needs steps" in podprof.run("diff", *runs, "--fail-over", "5%", code=1).stderr


def test_gate_does_not_pass_without_every_host(before, tmp_path):
    damaged = Pod("jax-gpu", hosts=3).write_run(tmp_path)
    assert diff(before, damaged)["warnings"] == ["A has 2 traces and B has 3"]
    assert diff(before, damaged, "--fail-over", "5%", code=PARTIAL)["gate"] == "incomplete"
    (damaged / "node02.xplane.pb").write_bytes(b"not a trace")
    assert diff(before, damaged, code=PARTIAL)["b"]["missing"] == ["node02"]
    done = podprof.run("diff", before, damaged, "--fail-over", "5%", code=PARTIAL)
    assert "Not passed" in done.stdout and "node02" in done.stderr


def test_a_close_call_is_said_to_be_one(tmp_path):
    runs = [Pod(jitter=0.2, seed=seed).write_run(tmp_path / str(seed)) for seed in (1, 2)]
    change = diff(*runs)["step_time_change"]
    runs = runs if change > 0 else runs[::-1]
    assert "within noise" in diff(*runs, "--fail-over", f"{abs(change) + 0.01}")["warnings"][0]


def test_recorded_slow_rank():
    runs = RECORDED / "jax-3rank-healthy", RECORDED / "jax-3rank-slow1"
    result = diff(*runs, "--fail-over", "5%", code=REGRESSION)
    assert result["b"]["verdict"][0].startswith("rank1 slows")
    # One rank of three loads for 30 ms longer.
    assert result["annotations"][0]["name"] == "load_batch"
    assert result["annotations"][0]["change_ms"] == pytest.approx(10, rel=0.1)


def test_bad_arguments(before, tmp_path):
    podprof.run("diff", before, code=2)
    podprof.run("diff", before, before, "--fail-over", "5", code=2)
    assert "nowhere" in podprof.run("diff", before, tmp_path / "nowhere", code=1).stderr
