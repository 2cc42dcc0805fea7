"""`podprof run` is transparent, finds its job, and never stands in the job's way."""

import json
import os
import pty
import select
import signal
import socket
import subprocess
import sys

import podprof
import pytest
from wrapped import Site, finish, warnings

PIPE = subprocess.PIPE
SECRET = "a secret that is long enough"
COUNT_SIGNALS = """
import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGRTMIN, signal.SIGRTMAX})
print("ready", flush=True)
count = 0
while signal.sigwait({signal.SIGRTMIN, signal.SIGRTMAX}) == signal.SIGRTMIN:
    count += 1
    print(count, flush=True)
sys.exit(count)
"""


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as made:
        yield made


def test_input_output_and_the_exit_code_are_the_jobs(site):
    script = 'cat; echo "$1" >&2; exit 42'
    job = site.start([], "sh", "-c", script, "sh", "--help", stdin=PIPE, stdout=PIPE)
    assert job.communicate("in\n")[0] == "in\n"
    assert (job.returncode, job.said()) == (42, "--help\n")
    assert list(site.tmp.glob("*/*")) == []


def test_it_ends_as_the_job_ended(site):
    assert site.start([], "sh", "-c", "kill -SEGV $$").wait() == -signal.SIGSEGV
    missing = site.start([], "no-such-program")
    assert missing.wait() == 127 and "cannot run no-such-program" in missing.said()


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["wrapper", "group"])
def test_a_signal_reaches_the_job_once(site, send):
    job = site.start([], sys.executable, "-c", COUNT_SIGNALS, stdout=PIPE, start_new_session=True)
    assert job.stdout.readline() == "ready\n"
    podprof.wait_for(site.daemons, "the daemons")
    send(job.pid, signal.SIGRTMIN)
    assert job.stdout.readline() == "1\n"
    os.kill(job.pid, signal.SIGRTMAX)
    assert job.wait() == 1


def test_the_terminal_is_the_jobs(site):
    ours, theirs = pty.openpty()
    script = "import sys; print(input() * 2, sys.stdin.isatty()); input()"
    job = site.start(
        [], sys.executable, "-c", script, prefix=["setsid", "--ctty"], stdin=theirs, stdout=theirs
    )
    os.write(ours, b"ab\n")
    screen = b""
    while b"abab True" not in screen:
        assert select.select([ours], [], [], 60)[0]
        screen += os.read(ours, 100)
    os.write(ours, b"\x03")
    assert job.wait() == -signal.SIGINT
    assert job.said().count("KeyboardInterrupt") == 1


def test_the_agent_imports_no_framework_and_keeps_the_users_sitecustomize(site, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("marker = 'theirs'")
    (tmp_path / "jax.py").write_text("raise SystemExit('imported')")
    script = "import sys, sitecustomize; print(sitecustomize.marker, sys.path[1])"
    job = site.start(
        [], sys.executable, "-c", script, variables={"PYTHONPATH": tmp_path}, stdout=PIPE
    )
    assert job.communicate()[0] == f"theirs {tmp_path}\n"
    assert job.said() == ""


def test_a_timed_capture_prints_the_verdict_and_the_report(site):
    jobs = site.start_steppers(2, "--capture-after", "2s")
    site.wait_for_line("The report: ")
    finish(*jobs)
    (report,) = site.logdir.glob("plugins/profile/*/podprof/report.html")
    assert f"The report: {report}" in jobs[0].said() and "node1_rank1" in jobs[0].said()
    assert site.verdict()["summary"][0] in jobs[0].said()


def test_a_job_that_ends_before_its_capture_says_so(site):
    job = site.start(["--capture-after", "1h"], "true")
    assert job.wait() == 0
    assert "was seen to import JAX" in job.said()


def test_capture_finds_the_job_and_two_jobs_do_not_collide(site):
    first = site.start_stepper("--job", "first", step_ms=150)
    site.wait_for_steps(5)
    receipt = json.loads(site.ask("capture", "--json").stdout)
    assert (receipt["job"], receipt["traces"][0]["name"]) == ("first", "node_rank0")
    assert receipt["steps"] >= 10
    second = site.start_stepper("--job", "second")
    podprof.wait_for(lambda: len(site.running_jobs()) == 2, "the second job")
    assert "choose one with --job" in site.ask("capture", code=1).stderr
    receipt = json.loads(site.ask("capture", "--json", "--job", "second").stdout)
    assert receipt["job"] == "second"
    finish(first, second)


def test_traces_on_their_way_are_delivered_when_the_job_ends(site):
    job = site.start_stepper("--capture-after", "0s", "--duration", "200ms")
    podprof.wait_for(
        lambda: list(site.directory.glob("spool/*/*/*/entry.json")) or "report" in job.said(),
        "a trace",
    )
    finish(job)
    assert "The report: " in job.said()
    assert list(site.logdir.glob("plugins/profile/*/node_rank0.xplane.pb"))


SLURM = {"SLURM_JOB_ID": 12, "SLURM_STEP_ID": 3, "SLURM_STEP_NUM_TASKS": 2, "SLURM_NODEID": 1}
TF_CONFIG = '{"cluster": {"worker": ["127.0.0.5:77"]}, "task": {"type": "worker", "index": 1}}'
MPI = {"OMPI_COMM_WORLD_SIZE": 2, "OMPI_COMM_WORLD_LOCAL_SIZE": 2, "OMPI_COMM_WORLD_RANK": 1}


@pytest.mark.parametrize(
    "variables, arguments, name, head",
    [
        (
            SLURM | {"SLURM_STEP_NODELIST": "127.0.0.[2-3]", "SLURM_STEP_NUM_NODES": 2},
            [],
            "12.3",
            "127.0.0.2",
        ),
        (
            {"MASTER_ADDR": "127.0.0.3", "MASTER_PORT": 5, "RANK": 1, "WORLD_SIZE": 2},
            [],
            "127.0.0.3-5",
            "127.0.0.3",
        ),
        (MPI | {"PMIX_NAMESPACE": "prterun-a@1"}, [], "mpi-prterun-a_1", "127.0.0.1"),
        (
            {"TPU_WORKER_HOSTNAMES": "127.0.0.4,127.0.0.9", "TPU_WORKER_ID": 1},
            [],
            "tpu-127.0.0.4",
            "127.0.0.4",
        ),
        ({"TF_CONFIG": TF_CONFIG}, [], "127.0.0.5-77", "127.0.0.5"),
        (
            {},
            ["--nnodes", "2", "--node_rank=1", "--master-addr=127.0.0.6"],
            "127.0.0.6-29500",
            "127.0.0.6",
        ),
        ({"JOBSET_NAME": "llm", "REPLICATED_JOB_NAME": "w"}, [], "llm", "llm-w-0-0.llm"),
    ],
    ids=["slurm", "torch", "mpi", "tpu", "tensorflow", "torchrun", "jobset"],
)
def test_the_launcher_names_the_job_and_its_first_host(site, variables, arguments, name, head):
    no_network = ["unshare", "--map-current-user", "--net"]
    site.start(
        [], "sh", "-c", "read x", *arguments, variables=variables, prefix=no_network, stdin=PIPE
    )
    (found,) = podprof.wait_for(site.running_jobs, "the job")
    assert (found["job"], found["collector"].rpartition(":")[0]) == (name, head)
    assert found["key"] == str(site.keys) and list(site.daemons().values()) == ["worker"]


def test_one_secret_serves_hosts_with_no_home(site):
    head = f"127.0.0.1:{podprof.free_port()}"
    shared = {"PODPROF_SECRET": SECRET, "HOME": "/proc/none", "PODPROF_JOB": "job"}
    first = site.start_stepper("--head", head, variables=shared)
    second = site.start_stepper("--collector", head, variables=shared | {"PODPROF_NAME": "other"})
    site.wait_for_steps(ranks=2)
    assert "key" in site.ask("hosts", "--collector", head, code=1).stderr
    site.environment["PODPROF_SECRET"] = SECRET + "\n"
    assert "other" in site.ask("hosts", "--collector", head).stdout
    finish(first, second)


def runs_on(job, cause):
    job.wait_for_line(cause)
    finish(job)
    assert len(warnings(job.said())) == 1, job.said()


def test_the_job_runs_on_when_the_port_is_taken(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        runs_on(site.start_stepper("--head", f"127.0.0.1:{taken.getsockname()[1]}"), "in use")


def test_the_job_runs_on_when_the_keys_differ(site):
    head = f"127.0.0.1:{podprof.free_port()}"
    first = site.start_stepper("--head", head, variables={"PODPROF_SECRET": SECRET})
    other = {"PODPROF_SECRET": SECRET.upper(), "PODPROF_NAME": "other"}
    runs_on(site.start_stepper("--collector", head, variables=other), "key")
    finish(first)


def test_a_short_secret_opens_no_port(site):
    port = podprof.free_port()
    job = site.start_stepper("--head", f"127.0.0.1:{port}", variables={"PODPROF_SECRET": "short"})
    job.wait_for_line("could be guessed")
    assert socket.socket().connect_ex(("127.0.0.1", port)) != 0
    runs_on(job, "could be guessed")


def on_own_disk(path, options, then="true"):
    """A prefix that mounts a tmpfs there, for that command alone."""
    path.mkdir(exist_ok=True)
    script = f'mount -t tmpfs -o {options} none "$0" && {{ {then}; exec "$@"; }}'
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, path]


def test_the_job_runs_on_when_the_log_directory_is_read_only(site):
    runs_on(site.start_stepper(prefix=on_own_disk(site.logdir, "ro")), "Read-only file system")


@pytest.mark.parametrize("disk", ["logs", "tmp"])
def test_the_job_runs_on_when_a_disk_is_full(site, disk):
    path = site.tmp if disk == "tmp" else site.directory / disk
    full = on_own_disk(path, "size=4k", 'head -c 4096 /dev/zero >"$0/filler"')
    runs_on(site.start_stepper(prefix=full), "No space left on device")


def test_the_job_runs_on_when_its_spool_is_full(site):
    job = site.start_stepper(prefix=on_own_disk(site.directory / "spool", "size=4k"))
    site.wait_for_steps()
    assert "space" in site.ask("capture", code=1).stderr
    finish(job)


def test_the_job_runs_on_when_the_agent_raises(site, tmp_path):
    (tmp_path / "tensorflow.py").write_text("")
    script = "import subprocess, sys, tensorflow; subprocess.run(sys.argv[1:] or 'true'); exit(9)"
    python = [sys.executable, "-c", script]
    job = site.start([], *python, *python, variables={"PYTHONPATH": tmp_path})
    assert job.wait() == 9
    (warning,) = warnings(job.said())
    assert "the agent goes on without its hooks in tensorflow: AttributeError" in warning


def test_the_job_runs_on_and_is_watched_again_when_podprofs_children_are_killed(site):
    job = site.start_stepper()
    site.wait_for_steps()
    with open(f"/proc/{job.pid}/task/{job.pid}/children") as listed:
        children = set(map(int, listed.read().split())) - {job.job_pid}
    assert len(children) == 3
    for child in children:
        os.kill(child, signal.SIGKILL)
    podprof.wait_for(lambda: len(site.daemons().keys() - children) == 2, "new daemons")
    site.wait_for_steps()
    site.ask("capture", "--duration", "100ms")
    runs_on(job, "gets a new one")


def test_the_job_ends_though_its_daemons_are_frozen(site):
    job = site.start_stepper()
    site.wait_for_steps()
    for pid in site.daemons():
        os.kill(pid, signal.SIGSTOP)
    finish(job)
    assert len(warnings(job.said())) == 1


@pytest.mark.parametrize(
    "arguments",
    [[], ["--"], ["--steps=2", "--duration=1s", "true"], ["--no-watch", "--hang-after=9s", "true"],
     ["--head=a:b", "true"], ["--job=../x", "true"], ["--capture-after=2", "true"]],
)  # fmt: skip
def test_bad_usage_runs_nothing(site, arguments):
    assert "podprof run --help" in site.ask("run", *arguments, code=2).stderr
