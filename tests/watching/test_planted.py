"""Each fault gives one incident, with the right rank and line."""

import json
import os
import signal
import subprocess

import faulty_jobs
import podprof
import pytest
from jobs import python_of

each_framework = pytest.mark.parametrize("framework", ["jax", "torch"])
HANG_AFTER_S = 10


@pytest.fixture
def site(tmp_path):
    with faulty_jobs.site_with_py_spy(tmp_path) as made:
        yield made


@each_framework
@pytest.mark.parametrize("fault", ["loader", "lock", "collective", "gil", "stop", "kill"])
def test_hang_or_death(site, framework, fault):
    faulty_jobs.start_ranks(site, framework, 4, f"--hang-after={HANG_AFTER_S}s", FAULT=fault)
    incident = faulty_jobs.check_incident(site, framework, fault)
    (stored,) = site.logdir.glob("podprof/jobs/*/incidents.json")
    print(f"stored {(stored.stat().st_mtime_ns - incident['since_ns']) / 1e9:.1f} s after the stop")


@each_framework
@pytest.mark.parametrize("fault", ["loader", "sleep", "python", "gil", "gc"])
def test_slowdown(site, framework, fault):
    faulty_jobs.start_ranks(site, framework, 4, FAULT=f"slow-{fault}", AT=400)
    incident = faulty_jobs.check_incident(site, framework, f"slow-{fault}")
    assert (site.logdir / "plugins/profile" / incident["run"] / "podprof/report.html").exists()


def test_a_death_under_torchrun(site):
    job = faulty_jobs.start_torchrun(site, 4, FAULT="kill")
    assert "signal 9" in faulty_jobs.check_incident(site, "torch", "kill")["text"]
    assert job.wait(120) == 1


@each_framework
def test_a_hang_at_start_up(site, framework):
    script = site.directory / "late.py"
    script.write_text(
        f"import os, runpy, sys, time, {framework}\n"
        "if os.environ['RANK'] == '2': time.sleep(1000)\n"
        f"sys.path.append({str(faulty_jobs.FOLDER)!r})\n"
        f"runpy.run_module('hang_{framework}', run_name='__main__')\n"
    )
    job = {"WORLD_SIZE": 3, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 21080}
    for rank in range(3):
        site.start(
            ["--hang-after=10s"], python_of(framework), script, variables=job | {"RANK": rank}
        )
    (incident,) = podprof.wait_for(site.incidents, "an incident", timeout=120)
    assert (incident["traces"], incident["where"]) == (["node_rank2"], f"{script}:2")


@each_framework
def test_a_job_outlives_stack_reads_and_frozen_and_killed_daemons(site, framework):
    jobs = faulty_jobs.start_ranks(site, framework, 2, FAULT="none")
    site.wait_for_steps(ranks=2, timeout=120)
    rank = min(path.name for path in site.tmp.glob("*/*/ranks/*") if path.name.isdecimal())
    spy = ["py-spy", "record", "--nonblocking", "--idle", "--subprocesses", "--rate=500", "-d20"]
    reads, samples = 0, site.directory / "samples.json"
    while reads < 10_000:
        words = [*spy, "--format=speedscope", "--output", samples, "--pid", rank]
        subprocess.run(words, env=site.environment, check=True, capture_output=True)
        reads += max(
            len(thread["samples"]) for thread in json.loads(samples.read_text())["profiles"]
        )
    steps, frozen = site.status()["steps"], site.daemons()
    for pid in frozen:
        os.kill(pid, signal.SIGSTOP)
    beats = site.tmp / next(site.tmp.glob(f"*/*/ranks/{rank}"))
    podprof.wait_for(lambda: steps_in(beats) > steps + 800, "steps without daemons", timeout=120)
    for pid in frozen:
        os.kill(pid, signal.SIGKILL)
    podprof.wait_for(lambda: len(site.daemons().keys() - frozen) == 2, "new daemons")
    site.wait_for_steps(steps + 900, ranks=2)
    site.ask("capture", "--expect=1")
    assert all(job.poll() is None for job in jobs)


def steps_in(beats):
    """As proto/beats.h lays it out."""
    return memoryview(beats.read_bytes()).cast("q")[13]
