"""Unchanged jobs under `podprof run`. The watching suite has every fault."""

import json
import pathlib

import faulty_jobs
import pytest
from jobs import python_of


@pytest.fixture
def site(tmp_path):
    with faulty_jobs.site_with_py_spy(tmp_path) as made:
        yield made


def the_straggler(site):
    site.wait_for_line("The report: ", timeout=240)
    assert "podprof: warning" not in site.said()
    (found,) = (f for f in site.verdict()["findings"] if f["kind"] == "straggler")
    assert found["text"] in site.said()
    return found


@faulty_jobs.needed
def test_jax_with_one_run_for_each_rank(site):
    options = "--capture-after=1s", "--duration=2s"
    jobs = faulty_jobs.start_ranks(site, "jax", 3, *options, FAULT="slow-loader", AT=0)
    found = the_straggler(site)
    assert (found["traces"], found["cause_kind"]) == (["node_rank2"], "python")
    assert found["where"] == faulty_jobs.planted_line("jax", "slow-loader")
    assert all(job.poll() is None for job in jobs)


@faulty_jobs.needed
def test_pytorch_with_one_run_around_torchrun(site):
    job = faulty_jobs.start_torchrun(site, 3, "--capture-after=1s", FAULT="slow-loader", AT=0)
    try:
        found = the_straggler(site)
    finally:
        job.terminate()
        job.wait()
    assert (found["traces"], found["cause_kind"]) == (["node_rank2"], "input")


def capture_keras(directory, attempts):
    """TensorFlow 2.19's own profiler sometimes crashes a rank. That alone earns a fresh job."""
    script = pathlib.Path(__file__).with_name("jobs") / "train_keras.py"
    cluster = {"worker": [f"127.0.0.1:{21060 + 2 * attempts + index}" for index in range(2)]}
    directory.mkdir()
    with faulty_jobs.site_with_py_spy(directory) as site:
        for index in range(2):
            config = {"cluster": cluster, "task": {"type": "worker", "index": index}}
            variables = {"TF_CONFIG": json.dumps(config)}
            site.start(["--capture-after=1s"], python_of("tensorflow"), script, variables=variables)
        site.wait_for_line("the capture of job", timeout=240)
        assert "sometimes crashes" in site.said()
        if attempts == 1 or "died during the capture" not in site.said():
            return the_straggler(site)
    return capture_keras(directory / "again", attempts - 1)


def test_keras(tmp_path):
    assert capture_keras(tmp_path / "job", attempts=5)["traces"] == ["node_rank1"]


@faulty_jobs.needed
def test_a_jax_rank_that_keeps_the_gil(site):
    faulty_jobs.start_ranks(site, "jax", 3, "--hang-after=5s", FAULT="gil")
    faulty_jobs.check_incident(site, "jax", "gil")


@faulty_jobs.needed
def test_a_pytorch_loaders_child_that_hangs(site):
    jobs = faulty_jobs.start_ranks(site, "torch", 3, "--hang-after=10s", FAULT="loader", LOADERS=1)
    try:
        assert "child process" in faulty_jobs.check_incident(site, "torch", "loader")["text"]
    finally:
        faulty_jobs.end_with_children(jobs)
