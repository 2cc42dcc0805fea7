"""What profiling costs a real job, and how soon the answer comes. See docs/performance.md.

The job has one core, and keeps it busy. The collector and the clients have the other cores.
With the argument `run`, it measures only `podprof run`.
"""

import bisect
import collections
import os
import pathlib
import statistics
import subprocess
import sys
import tempfile
import time

import bench_inputs
import benchmark
import podprof
from benchmark import MB, cpu_seconds, figure, spread
from jobs import Job, python_of
from pod import Pod
from wrapped import Site

JOB_CORE, *OTHER_CORES = sorted(os.sched_getaffinity(0))
ON_JOB_CORE = "taskset", "--cpu-list", str(JOB_CORE)
NS_PER_S = 10**9
WINDOW_S, REFERENCE_S = 2, 1
IDLE_PAIRS, IDLE_S = 10, 2
ROUNDS = 4
REPLAYED_HOSTS = 8

Interval = collections.namedtuple("Interval", "start_ns end_ns")


def seconds(interval):
    return (interval.end_ns - interval.start_ns) / NS_PER_S


def during(action, *args):
    start_ns = time.time_ns()
    action(*args)
    return Interval(start_ns, time.time_ns())


def step_seconds(job, interval):
    """The job's mean step in the interval. Steps at its edges count in proportion."""
    podprof.wait_for(lambda: job.step_starts(0)[-1] > interval.end_ns, "the job's next step")
    starts = job.step_starts(0)

    def steps_until(ns):
        index = bisect.bisect(starts, ns) - 1
        return index + (ns - starts[index]) / (starts[index + 1] - starts[index])

    return seconds(interval) / (steps_until(interval.end_ns) - steps_until(interval.start_ns))


def idle_worker(report, pod, job):
    alone, beside, shares = [], [], []
    for _ in range(IDLE_PAIRS):
        alone.append(step_seconds(job, during(time.sleep, IDLE_S)))
        worker = pod.start_worker("node0", job.targets, prefix=ON_JOB_CORE)
        pod.wait_for_hosts(1)
        used = cpu_seconds(worker)
        beside.append(step_seconds(job, during(time.sleep, IDLE_S)))
        shares.append(100 * (cpu_seconds(worker) - used) / IDLE_S)
        worker.stop()
    changes = [100 * (ratio - 1) for ratio in benchmark.ratios(beside, alone)]
    change, noise = statistics.mean(changes), 2 * statistics.stdev(changes) / len(changes) ** 0.5
    columns = "Step alone", "Step beside it", "Slowdown", "The worker's CPU", "Target"
    report.table("An idle worker on the job's core", *columns)
    report.row(
        *(spread([1000 * step for step in steps], " ms") for steps in (alone, beside)),
        f"{change:+.1f}% ± {noise:.1f}%",
        f"{statistics.mean(shares):.2f}% of a core",
        report.target("within noise", change <= noise),
    )


def with_podprof(pod, hosts):
    """One capture's phases. The raw traces are fetched afterwards, to time their upload apart."""
    receipt = pod.capture("--raw", "none", "--expect", hosts, duration=f"{WINDOW_S}s")
    verdict_ns = time.time_ns()
    start_ns = int(pod.manifest(receipt["run"])["start_ns"])
    end_ns = start_ns + WINDOW_S * NS_PER_S
    return {
        "window": Interval(start_ns, end_ns),
        "answer": Interval(end_ns, verdict_ns),
        "upload": during(pod.operate, "fetch", receipt["run"]),
    }


def with_stock_client(capture, convert, targets, directory):
    with tempfile.TemporaryDirectory(dir=directory) as logdir:
        start_ns, saved_ns = capture(targets=targets, logdir=logdir, duration_ms=WINDOW_S * 1000)
        traces = sorted(pathlib.Path(logdir).rglob("*.xplane.pb"))
        assert len(traces) == len(targets), f"the stock client saved {traces}"
        merge_ns = round(convert(files=traces, figures=[])["seconds"] * NS_PER_S)
    end_ns = start_ns + WINDOW_S * NS_PER_S
    return {"window": Interval(start_ns, end_ns), "answer": Interval(end_ns, saved_ns + merge_ns)}


def measure_captures(report, title, job, capture):
    lengths, slowdowns = collections.defaultdict(list), collections.defaultdict(list)
    for _ in range(ROUNDS):
        usual = step_seconds(job, during(time.sleep, REFERENCE_S))
        for phase, interval in capture().items():
            lengths[phase].append(seconds(interval))
            slowdowns[phase].append(step_seconds(job, interval) / usual)
    lost = [s * (1 - 1 / x) for s, x in zip(lengths["answer"], slowdowns["answer"], strict=True)]
    upload = (
        [spread(lengths["upload"], " s"), spread(slowdowns["upload"], "×")]
        if lengths["upload"]
        else ["none", ""]
    )
    answer = spread(lengths["answer"], " s"), spread(lost, " s")
    report.row(title, spread(slowdowns["window"], "×"), *answer, *upload)


def real_job(report, directory, stock):
    job = Job("tensorflow", directory, 1)
    job.command[:2] = *ON_JOB_CORE, job.command[0], benchmark.JOBS / "steady_tensorflow.py"
    with job, Pod(directory / "real") as pod:
        pod.start_collector()
        idle_worker(report, pod, job)
        columns = "Step in the window", "Window's end to answer", "Training lost meanwhile"
        report.table("Capturing the job", "With", *columns, "Upload", "Step in the upload")
        for place, prefix in ("a spare core", ()), ("the job's core", ON_JOB_CORE):
            worker = pod.start_worker("node0", job.targets, prefix=prefix)
            measure_captures(
                report, f"podprof, worker on {place}", job, lambda: with_podprof(pod, 1)
            )
            worker.stop()
        title = "TensorFlow's client and converter"
        measure_captures(report, title, job, lambda: stock(job.targets))
        sizes = [path.stat().st_size / MB for path in pod.logdir.rglob("*.xplane.pb")]
        print(f"\nA window gave a trace of {spread(sizes, ' MB')}.")


def replayed_pod(report, directory, stock):
    traces = bench_inputs.originals("tensorflow")
    with Pod(directory / "replayed") as pod:
        pod.start_collector()
        targets = pod.start_targets("--mode", "file", count=REPLAYED_HOSTS, traces=traces)
        for index, address in enumerate(targets.addresses):
            pod.start_worker(f"node{index}", address)
        ours = [with_podprof(pod, REPLAYED_HOSTS) for _ in range(3)]
        theirs = stock(targets.addresses)
    report.table(
        f"{REPLAYED_HOSTS} hosts that replay a real trace",
        "With",
        "Window's end to answer",
        "Upload",
    )
    report.row(
        "podprof",
        *(spread([seconds(run[phase]) for run in ours], " s") for phase in ("answer", "upload")),
    )
    report.row(
        "TensorFlow's client and converter", f"{figure(seconds(theirs['answer']))} s", "none"
    )


def times_of(start):
    """Milliseconds to the job's first line and to its first step, and of a step."""
    began = time.monotonic()
    line, step, length = map(float, start().communicate()[0].split())
    return 1000 * (line - began), 1000 * (step - began), 1000 * length


def wrapped_job(report, directory):
    command = [*ON_JOB_CORE, python_of("jax"), benchmark.JOBS / "steady_steps.py"]
    output = {"stdout": subprocess.PIPE}
    alone, wrapped = [], []
    with Site(directory) as site:
        for _ in range(IDLE_PAIRS):
            alone.append(times_of(lambda: subprocess.Popen(command, **output)))
            wrapped.append(times_of(lambda: site.start([], *command, **output)))
    report.table("A JAX job under `podprof run`", "Time", "Alone", "Added", "Target")
    for part, name in enumerate(["To its first line", "To its first step", "Of a step"]):
        added = [ours[part] - plain[part] for ours, plain in zip(wrapped, alone, strict=True)]
        mean, noise = statistics.mean(added), 2 * statistics.stdev(added) / len(added) ** 0.5
        target = (
            report.target("within the noise", mean <= noise)
            if part == 2
            else report.at_most(added, 100, " ms")
        )
        report.row(
            name,
            spread([times[part] for times in alone], " ms"),
            f"{mean:+.3g} ms ± {figure(noise)}",
            target,
        )


def main():
    benchmark.isolate()
    assert OTHER_CORES, "this benchmark needs two cores"
    report = benchmark.Report()
    os.sched_setaffinity(0, OTHER_CORES)
    with tempfile.TemporaryDirectory() as scratch:
        wrapped_job(report, scratch)
    if sys.argv[1:] == ["run"]:
        report.finish()
    bench_inputs.originals("tensorflow")
    with (
        tempfile.TemporaryDirectory(dir=benchmark.CACHE) as scratch,
        benchmark.server("tensorflow", "stock_client.py") as capture,
        benchmark.server("tensorflow", "peer.py") as convert,
    ):

        def stock(targets):
            return with_stock_client(capture, convert, targets, scratch)

        real_job(report, pathlib.Path(scratch), stock)
        os.sched_setaffinity(0, [JOB_CORE, *OTHER_CORES])
        replayed_pod(report, pathlib.Path(scratch), stock)
    report.finish()


main()
