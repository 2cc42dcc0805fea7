"""What watching costs the job, a worker and the collector. See docs/performance.md."""

import json
import pathlib
import subprocess
import tempfile
import time
import types

import benchmark
import podprof
from benchmark import MB, cpu_seconds, figure, spread
from jobs import python_of
from pod import Pod
from wrapped import Site

HOSTS_PROGRAM = podprof.BINARY.parent / "bench_watched_hosts"
PAIRS, RANKS, HOSTS, GROUPED_RANKS = 3, 8, 1024, 4096
INTERVAL_S, INTERVALS, STEP_S, HANG_AFTER_S = 30, 4, 0.5, 10


def cpu_share(pid, seconds):
    process = types.SimpleNamespace(pid=pid)
    before = cpu_seconds(process)
    time.sleep(seconds)
    return 100 * (cpu_seconds(process) - before) / seconds


def resident_mb(pid):
    status = pathlib.Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) * 1024 / MB


def agent(report, directory):
    report.table("The agent's CPU time in a step", "Framework", "Alone", "Added", "Target")
    for framework in "jax", "torch", "tensorflow":
        command = [python_of(framework), benchmark.JOBS / "tiny_steps.py", framework]
        alone, wrapped = [], []
        with Site(directory) as site:
            for _ in range(PAIRS):
                alone.append(1e6 * float(subprocess.check_output(command)))
                job = site.start([], *command, stdout=subprocess.PIPE)
                wrapped.append(1e6 * float(job.communicate()[0]))
        added = min(wrapped) - min(alone)
        cells = spread(alone, " µs"), f"{figure(added)} µs", report.at_most([added], 20, " µs")
        report.row(framework, *cells)


def worker(report, directory):
    with Site(directory) as site:
        head = f"--head=127.0.0.1:{podprof.free_port()}"
        for rank in range(RANKS):
            site.start_stepper(head, step_ms=100, variables={"RANK": rank})
        site.wait_for_steps(ranks=RANKS)
        (pid,) = (pid for pid, role in site.daemons().items() if role == "worker")
        shares = [cpu_share(pid, 10) for _ in range(PAIRS)]
        report.table(f"A worker that watches {RANKS} ranks", "Of a core", "Memory", "Target")
        report.row(
            spread(shares, "%"), f"{figure(resident_mb(pid))} MB", report.at_most(shares, 0.5, "%")
        )


def collector(report, directory):
    hang_step = int((INTERVALS + 1) * INTERVAL_S / STEP_S)
    # Each host takes a port, and this benchmark's private network starts with 500.
    pathlib.Path("/proc/sys/net/ipv4/ip_local_port_range").write_text("21500 29999")
    with Pod(directory, keys=True) as pod:
        pid = pod.start_collector().pid
        options = [f"--hosts={HOSTS}", f"--hang-step={hang_step}", *pod.key("worker")]
        pod.spawn("hosts", HOSTS_PROGRAM, "--collector", pod.endpoint, *options)
        pod.wait_for_hosts(HOSTS)
        title = f"The collector, with {HOSTS:,} hosts of {RANKS} ranks"
        report.table(title, "After", "Of a core", "Target", "Memory", "Target")
        for interval in range(1, INTERVALS + 1):
            share, memory = cpu_share(pid, INTERVAL_S), resident_mb(pid)
            cpu_cells = f"{figure(share)}%", report.at_most([share], 20, "%")
            memory_cells = f"{figure(memory)} MB", report.at_most([memory], 256, " MB")
            report.row(f"{interval * INTERVAL_S} s", *cpu_cells, *memory_cells)
        stored = pod.logdir / "podprof/jobs/bench/incidents.json"
        podprof.wait_for(stored.exists, "the hang", timeout=120)
        (incident,) = json.loads(stored.read_text())["incidents"]
        assert incident["traces"] == [f"node{HOSTS - 1}_rank{HOSTS * RANKS - 1}"]
        late = (stored.stat().st_mtime_ns - incident["since_ns"]) / 1e9 - HANG_AFTER_S
    grouping = [
        1000 * float(subprocess.check_output([HOSTS_PROGRAM, f"--group={GROUPED_RANKS}"]))
        for _ in range(PAIRS)
    ]
    report.table("A hang", "What", "Time", "Target")
    report.row(
        f"Explained after its threshold, {HOSTS * RANKS:,} ranks",
        f"{figure(late)} s",
        report.at_most([late], 5, " s"),
    )
    report.row(
        f"Grouping {GROUPED_RANKS:,} stacks",
        spread(grouping, " ms"),
        report.at_most(grouping, 1000, " ms"),
    )


def main():
    benchmark.isolate("torch")
    report = benchmark.Report()
    for part in agent, worker, collector:
        with tempfile.TemporaryDirectory() as directory:
            part(report, pathlib.Path(directory))
    report.finish()


main()
