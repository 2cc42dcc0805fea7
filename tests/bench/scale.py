"""Captures from 128 and from 1,024 real workers with keys on, whose targets replay recorded traces.

Usage: ./dev bench scale [FEW MANY]     these, and the sections stalls and stored
       ./dev bench scale SECTION...     stalls, stored, or repeated, which is long
"""

import os
import pathlib
import statistics
import subprocess
import sys
import tempfile
import time

import bench_endurance
import podprof
from benchmark import cpu_seconds
from pod import Pod, statuses

TRACES = sorted((podprof.RECORDED / "tf219-4rank-tfdata-slow2").glob("*.xplane.pb"))
PORTS_PER_TARGET_PROCESS = 128
CAPTURES = 3
IDLE_S = 20
# On a real pod the collector does not queue for a core behind a thousand workers.
YIELD = ["nice", "-n", "10"]


def megabytes(process, counter, table="status"):
    lines = pathlib.Path(f"/proc/{process.pid}/{table}").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(counter)) * 1024 / 1e6


def start_pod(pod, count):
    pod.start_collector()
    addresses = []
    for first in range(0, count, PORTS_PER_TARGET_PROCESS):
        ports = min(PORTS_PER_TARGET_PROCESS, count - first)
        addresses += pod.start_targets(count=ports, traces=TRACES).addresses
    for i, address in enumerate(addresses):
        pod.start_worker(f"node{i}", address, prefix=YIELD)
    pod.wait_for_hosts(count)


def capture(pod, count):
    """Gives the collector's CPU seconds, and the seconds that passed."""
    cpu, began = cpu_seconds(pod.collector), time.monotonic()
    receipt = pod.capture("--expect", count, duration="1s")
    spent = cpu_seconds(pod.collector) - cpu, time.monotonic() - began
    assert statuses(receipt) == {f"node{i}": "stored" for i in range(count)}
    sent = [trace.read_bytes() for trace in TRACES]
    for i in range(count):
        stored = pod.run_dir(receipt["run"]) / f"node{i}.xplane.pb"
        assert stored.read_bytes() == sent[i % PORTS_PER_TARGET_PROCESS % len(sent)]
    podprof.wait_for(lambda: not pod.spooled(), "empty spools")
    return spent


def idle_workers(pod):
    """The largest proportional set size, in which shared pages are divided among their users, and
    the largest share of a core."""
    workers = list(pod.workers.values())
    before = [cpu_seconds(worker) for worker in workers]
    time.sleep(IDLE_S)
    busiest = max(cpu_seconds(worker) - cpu for worker, cpu in zip(workers, before, strict=True))
    resident, private, proportional = (
        max(megabytes(worker, counter, "smaps_rollup") for worker in workers)
        for counter in ("Rss:", "Anonymous:", "Pss:")
    )
    print(f"an idle worker has at most {resident:.1f} MB resident, {private:.1f} MB of it private")
    return proportional, 100 * busiest / IDLE_S


def measure(count, with_idle):
    with tempfile.TemporaryDirectory() as directory, Pod(directory, keys=True) as pod:
        start_pod(pod, count)
        cpu, seconds = zip(*(capture(pod, count) for _ in range(CAPTURES)), strict=True)
        per_host, peak = 1e3 * statistics.median(cpu) / count, megabytes(pod.collector, "VmHWM")
        print(
            f"{count} hosts: all arrived {CAPTURES} times, in {statistics.median(seconds):.1f} s; "
            f"the collector took {per_host:.2f} ms of CPU a host and at most {peak:.0f} MB",
            flush=True,
        )
        return per_host, peak, idle_workers(pod) if with_idle else None


# Each worker looks through /proc for its target, and must not meet a thousand others on the way.
# In a new namespace the targets have the lowest process ids. It also ends all that was started.
if os.getpid() != 1:
    isolate = ["unshare", "--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
    isolate += ["--map-root-user"] if os.geteuid() else []
    os.execvp(isolate[0], [*isolate, sys.executable, *sys.argv])

subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def pod_sizes(few=128, many=1024):
    few_cpu, _, _ = measure(few, with_idle=False)
    many_cpu, peak, (idle_size, idle_cpu) = measure(many, with_idle=True)
    return [
        ("the collector's peak memory, MB", peak, 256),
        (f"its CPU a host at {many}, over that at {few}", many_cpu / few_cpu, 1.5),
        ("the largest idle worker after the captures, proportional MB", idle_size, 10),
        ("the busiest idle worker, % of a core", idle_cpu, 0.1),
    ]


sections = [word for word in sys.argv[1:] if word in bench_endurance.SECTIONS]
figures = [] if sections else pod_sizes(*map(int, sys.argv[1:]))
for section in sections or ["stalls", "stored"]:
    with tempfile.TemporaryDirectory() as directory, Pod(directory, keys=True) as pod:
        figures += bench_endurance.SECTIONS[section](pod)
for name, figure, target in figures:
    print(f"{name}: {figure:.3g} (target: under {target})")
sys.exit(any(figure >= target for _, figure, target in figures))
