"""Incidents, stacks and `top`, on real daemons. The frameworks suite has the real frameworks."""

import json
import os
import pathlib
import signal
import sys
import urllib.request

import podprof
import pytest
from wrapped import STEPPER, Site, finish

# A JAX of which only the step marker is left, so that the agent's other hooks fail.
JAX = """
import types
class StepTraceAnnotation:
    def __init__(self, name): pass
profiler = types.SimpleNamespace(StepTraceAnnotation=StepTraceAnnotation)
"""
JOB = """import os, time, jax
def wait_for_peers():
    time.sleep(1000)
while not os.path.exists("strike"):
    jax.profiler.StepTraceAnnotation("train")
    time.sleep(0.01)
if os.environ["RANK"] == "1":
    {fault}
wait_for_peers()
"""


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path, PATH="/usr/bin:/bin") as made:
        yield made


def strike(site, fault, *options):
    (site.directory / "jax.py").write_text(JAX)
    script = site.directory / "<b>job\x1b.py"
    script.write_text(JOB.format(fault=fault))
    head = ["--head", f"127.0.0.1:{podprof.free_port()}"]
    for rank in range(3)[::-1]:
        site.start(
            [*head, *options], sys.executable, script, variables={"RANK": rank}, cwd=site.directory
        )
    site.wait_for_steps(ranks=3)
    (site.directory / "strike").touch()
    (incident,) = podprof.wait_for(site.incidents, "an incident")
    site.processes[-1].wait_for_line(incident["text"])
    assert "\x1b" not in site.said().replace(str(script), "")
    return incident


def test_a_hang_is_named_by_the_agents_thread_where_there_is_no_py_spy(site):
    facts = site.directory / "facts.json"
    hook = f'cp "$1" {facts}.part && mv {facts}.part {facts}'
    incident = strike(site, "time.sleep(1000)", "--hang-after", "2s", "--on-incident", hook)
    assert (incident["kind"], incident["traces"]) == ("hang", ["node_rank1"])
    assert incident["where"].endswith("job\\x1b.py:8")
    assert "py-spy could not be used" in incident["text"]
    podprof.wait_for(facts.exists, "the command's copy")
    assert json.loads(facts.read_text()) == incident
    groups = json.loads(site.ask("stacks", "--json").stdout)["groups"]
    assert [group["traces"] for group in groups] == [["node_rank0", "node_rank2"], ["node_rank1"]]
    assert "wait_for_peers (" in site.ask("stacks").stdout
    assert incident["text"] in site.ask("top").stdout
    assert incident["text"] in site.ask("incidents").stdout
    assert site.said().count("without timing JAX's waits") == 1


def test_a_rank_that_keeps_the_gil_is_named_without_py_spy(site):
    incident = strike(site, "sum(range(10**15))", "--hang-after", "2s")
    assert (incident["traces"], incident["where"]) == (["node_rank1"], "")


@pytest.mark.parametrize(
    "fault, how, line",
    [
        ("os.kill(os.getpid(), 9)", "was ended by signal 9", ""),
        ("os._exit(3)", "exited with code 3", ""),
        ("1 / 0", "raised ZeroDivisionError", "8"),
    ],
)
def test_a_death_is_named_with_its_cause(site, fault, how, line):
    incident = strike(site, fault)
    assert (incident["kind"], incident["traces"]) == ("death", ["node_rank1"])
    assert how in incident["text"] and incident["where"].rpartition(":")[2] == line


def test_a_death_is_named_though_the_launcher_was_killed_first(site):
    pid_file = site.directory / "stepper"
    job = site.start([], "sh", "-c", '"$@"; exit', "sh", STEPPER, 10, pid_file)
    site.wait_for_steps()
    rank = int(pid_file.read_text())
    launcher = pathlib.Path(f"/proc/{rank}/stat").read_text().split()[3]
    os.kill(int(launcher), signal.SIGKILL)
    podprof.wait_for(lambda: not os.path.exists(f"/proc/{launcher}"), "the launcher's end")
    os.kill(rank, signal.SIGKILL)
    assert job.wait() == -signal.SIGKILL
    (incident,) = site.incidents()
    assert incident["kind"] == "death" and "was ended by signal 9" in incident["text"]


def test_a_job_that_is_told_to_stop_has_no_incident(site):
    jobs = site.start_steppers(2)
    site.wait_for_steps(ranks=2)
    for job in jobs:
        job.terminate()
    assert [job.wait() for job in jobs] == [-signal.SIGTERM] * 2
    assert site.incidents() == [] and site.said() == ""


def test_a_hang_clears_and_outlives_the_collector_with_the_history(site):
    port = podprof.free_port()
    job = site.start_stepper("--job=job", "--hang-after=1s", f"--http-listen=127.0.0.1:{port}")
    site.wait_for_steps(50)
    os.kill(job.job_pid, signal.SIGUSR1)
    podprof.wait_for(site.incidents, "the hang")
    first_point = site.status()["history"][0]["start_ns"]
    (collector,) = (pid for pid, role in site.daemons().items() if role == "collector")
    os.kill(collector, signal.SIGKILL)
    podprof.wait_for(lambda: (site.status() or {}).get("open_incidents"), "a new collector")
    assert site.status()["history"][0]["start_ns"] == first_point
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    metrics = opener.open(f"http://127.0.0.1:{port}/metrics").read().decode()
    assert 'podprof_job_open_incidents{training_job="job"} 1\n' in metrics
    os.kill(job.job_pid, signal.SIGUSR1)
    podprof.wait_for(lambda: site.incidents()[0]["cleared_ns"], "the hang to clear")
    assert [incident["kind"] for incident in site.incidents()] == ["hang"]
    finish(job)


def test_no_watch_stores_nothing_and_still_captures(site):
    job = site.start_stepper("--no-watch", "--capture-after=0s")
    job.wait_for_line("The report: ")
    os.kill(job.job_pid, signal.SIGKILL)
    assert job.wait() == -signal.SIGKILL
    assert not (site.logdir / "podprof/jobs").exists()


def test_incidents_that_cannot_be_read_are_named_and_the_rest_kept(site):
    for job, format_ in ("old", 1), ("new", 2):
        folder = site.logdir / "podprof/jobs" / job
        folder.mkdir(parents=True)
        stored = {"format": format_, "incidents": [{"kind": "hang", "job": job}]}
        (folder / "incidents.json").write_text(json.dumps(stored))
    done = site.ask("incidents", "--logdir", site.logdir, code=3)
    assert "hang in job old" in done.stdout and "new/incidents.json has format 2" in done.stderr


def test_gpu_throttling_is_recorded_with_a_capture(site):
    fake = site.directory / "nvidia-smi"
    fake.write_text(
        "#!/bin/sh\nprintf '0, 0x0000000000000001\\n1, 0x0000000000000048\\n2, [N/A]\\n'"
    )
    fake.chmod(0o755)
    job = site.start_stepper(variables={"PATH": site.directory})
    site.wait_for_steps()
    load = json.loads(site.ask("capture", "--json").stdout)["traces"][0]["load"]
    assert (load["gpu_throttling"], load["gpu_is_unwell"]) == ("GPU 1 held back by heat", True)
    finish(job)
