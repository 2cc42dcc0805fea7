"""How often the verdict is right, on real jobs with a planted fault. See docs/accuracy.md."""

import argparse
import contextlib
import dataclasses
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import tempfile

import benchmark
import podprof
from benchmark import progress
from jobs import Job
from pod import Pod

RANKS = {"jax": 4, "tensorflow": 3}
FAULTS = {
    "input": "slow input stage",
    "compute": "extra compute",
    "pause": "a pause every few steps",
    "starved": "CPU starvation",
}
RUNS_PER_FAULT, HEALTHY_RUNS = 5, 10  # for each framework
DELAY_MS = 20, 70
PAUSE_PERIOD = 3, 5
HOGS = 3, 8
SETTLING_STEPS = 3
MAX_CRASHES = 8
LEAST_SHARE = 0.20
EXTRA_OP = {"jax": "sort", "tensorflow": "extra_work"}


@dataclasses.dataclass
class Run:
    name: str
    framework: str
    fault: dict  # empty if healthy
    step_ms: float = 0  # by the job's own clock, in the window
    healthy_step_ms: float = 0
    verdict: dict | None = None
    crashes: int = 0  # attempts in which the framework's profiler killed a rank

    @property
    def slowdown_ms(self):
        return self.step_ms - self.healthy_step_ms

    @property
    def counts(self):
        return bool(self.fault) and self.slowdown_ms >= LEAST_SHARE * self.step_ms

    @property
    def true_findings(self):
        culprit = [f"node{self.fault['rank']}"] if self.fault else None
        findings = self.verdict["findings"]
        return [f for f in findings if f["kind"] == "straggler" and f["traces"] == culprit]

    @property
    def false_findings(self):
        """Every rank sleeps on the host in each step, so overhead and input_bound are true."""
        kinds = [finding["kind"] for finding in self.verdict["findings"]]
        return sum(kind not in ("overhead", "input_bound") for kind in kinds) - len(
            self.true_findings
        )

    @property
    def right_host(self):
        return bool(self.true_findings) and not self.false_findings

    @property
    def right_cause(self):
        if not self.right_host:
            return False
        finding = self.true_findings[0]
        kind, cause = finding["cause_kind"], finding["cause"]
        match self.fault["kind"], self.framework:
            case "input", "tensorflow":
                return (kind, cause) == ("tf_data_stage", self.fault["stage"])
            case "input", "jax":
                return cause == "load_batch"
            case "compute", framework:
                return EXTRA_OP[framework] in re.findall(r"\w+", cause)
            case "pause", _:
                return (cause, finding["pattern"]) == ("write_checkpoint", "intermittent")
        return kind == "starved"

    @property
    def cost_ms(self):
        return sum(finding["cost_ms_per_step"] for finding in self.true_findings)

    @property
    def cost_error(self):
        """A culprit who was not found counts as an error of 100%."""
        return abs(self.cost_ms - self.slowdown_ms) / self.slowdown_ms


def plan(framework, seed):
    chance = random.Random(f"{framework} {seed}")
    kinds = [*FAULTS] * RUNS_PER_FAULT + [None] * HEALTHY_RUNS
    chance.shuffle(kinds)
    for index, kind in enumerate(kinds):
        fault = {
            "kind": kind,
            "rank": chance.randrange(RANKS[framework]),
            "ms": chance.randint(*DELAY_MS),
            "stage": chance.choice(["Map", "Filter"]),
            "period": chance.randint(*PAUSE_PERIOD),
            "hogs": chance.randint(*HOGS),
        }
        yield Run(f"{framework}-{index:02}-{kind or 'healthy'}", framework, fault if kind else {})


def pin(process, cores):
    for thread in os.listdir(f"/proc/{process.pid}/task") if process.poll() is None else []:
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), cores)


@contextlib.contextmanager
def starved(job, rank, hog_count):
    """The rank shares one core with busy processes, and its peers have the other cores."""
    *others, crowded = cores = sorted(os.sched_getaffinity(0))
    hogs = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(hog_count)]
    try:
        for process in *job.processes, *hogs:
            pin(process, [crowded] if process in (job.processes[rank], *hogs) else others)
        yield
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()
        for process in job.processes:
            pin(process, cores)


def set_fault(path, fault):
    path.with_suffix(".new").write_text(json.dumps(fault))
    path.with_suffix(".new").rename(path)


def capture(pod, job, run):
    """Fills in the run, unless a rank crashed."""
    for _ in range(SETTLING_STEPS):
        job.wait_for_steps()
    options = "--run", run.name, "--expect", len(job.targets), "--duration", "2s"
    command = pod.begin("capture", *options)
    command.communicate()
    if any(process.poll() is not None for process in job.processes):
        run.crashes += 1
        assert run.crashes < MAX_CRASHES, f"{run.name} keeps crashing; see {pod.directory}"
        return
    assert command.returncode == 0, command.said()
    manifest = pod.manifest(run.name)
    start_ns = int(manifest["start_ns"])
    end_ns = start_ns + int(manifest["duration_ms"]) * 10**6
    starts = [start for start in job.step_starts(0) if start_ns <= start <= end_ns]
    run.step_ms = (starts[-1] - starts[0]) / (len(starts) - 1) / 1e6
    run.verdict = read_verdict(pod.run_dir(run.name) / "podprof")


def run_job(runs, directory):
    """Does the runs on one long-lived job, as far as it lives."""
    framework = runs[0].framework
    with Pod(tempfile.mkdtemp(prefix=f"{framework}-", dir=directory)) as pod:
        fault_file = pod.directory / "fault.json"
        set_fault(fault_file, {})
        job = Job(framework, pod.directory, RANKS[framework], fault=fault_file)
        job.command[1] = benchmark.JOBS / f"faulty_{framework}.py"
        pod.logdir = directory
        shutil.rmtree(pod.run_dir(runs[0].name), ignore_errors=True)
        pod.start_collector()
        with job:
            for rank, target in enumerate(job.targets):
                pod.start_worker(f"node{rank}", target)
            for run in runs:
                with contextlib.ExitStack() as stack:
                    set_fault(fault_file, run.fault)
                    if run.fault.get("kind") == "starved":
                        stack.enter_context(starved(job, run.fault["rank"], run.fault["hogs"]))
                    capture(pod, job, run)
                if not run.verdict:
                    progress(f"{run.name}: a rank crashed; starting the job again")
                    return
                progress(f"{run.name}: {run.step_ms:.1f} ms a step")


def run_all(framework, seed, directory):
    runs = list(plan(framework, seed))
    while pending := [run for run in runs if not run.verdict]:
        run_job(pending, directory)
    healthy_step_ms = statistics.median(run.step_ms for run in runs if not run.fault)
    return [dataclasses.replace(run, healthy_step_ms=healthy_step_ms) for run in runs]


def read_verdict(results):
    return json.loads((results / "verdict.json").read_text())


def merge_again(directory):
    runs = [Run(**run) for run in json.loads((directory / "truth.json").read_text())]
    for run in runs:
        results = directory / "again" / run.name
        podprof.run("merge", directory / "plugins/profile" / run.name, "--out", results)
        run.verdict = read_verdict(results)
    return runs


def score_cells(runs):
    shares = [run.slowdown_ms / run.step_ms for run in runs]
    return (
        len(runs),
        f"{min(shares):.0%} to {max(shares):.0%}",
        sum(run.right_host for run in runs),
        sum(run.right_cause for run in runs),
        sum(run.false_findings for run in runs),
        f"{statistics.median(run.cost_error for run in runs):.1%}",
    )


def print_scores(report, runs, counted, healthy):
    columns = "Slowdown", "Right host", "Right cause", "False findings", "Median cost error"
    report.table("By fault", "Fault", "Framework", "Runs", *columns)
    for kind, title in FAULTS.items():
        for framework in RANKS:
            if group := [r for r in counted if (r.fault["kind"], r.framework) == (kind, framework)]:
                report.row(title, benchmark.NAMES[framework], *score_cells(group))
    report.row("**all of these**", "both", *score_cells(counted))
    if mild := [run for run in runs if run.fault and not run.counts]:
        report.row(f"any, under {LEAST_SHARE:.0%}", "both", *score_cells(mild))
    report.row("none", "both", len(healthy), "", "", "", sum(r.false_findings for r in healthy), "")


def print_targets(report, runs, counted, healthy):
    hosts = statistics.mean(run.right_host for run in counted)
    causes = statistics.mean(run.right_cause for run in counted)
    false = sum(run.false_findings for run in runs)
    error = statistics.median(run.cost_error for run in counted)
    report.table("Targets", "Measure", "Result", "Target")
    for measure, result, target, met in (
        (f"Runs that cost {LEAST_SHARE:.0%} or more", len(counted), "≥ 30", len(counted) >= 30),
        ("Healthy runs", len(healthy), "≥ 15", len(healthy) >= 15),
        ("Right host", f"{hosts:.1%}", "≥ 95%", hosts >= 0.95),
        ("Right cause", f"{causes:.1%}", "≥ 90%", causes >= 0.90),
        ("False findings, in all runs", false, "0", false == 0),
        ("Median error of the cost", f"{error:.1%}", "< 15%", error < 0.15),
    ):
        report.row(measure, result, report.target(target, met))


def print_misses(report, runs):
    misses = [run for run in runs if run.false_findings or (run.fault and not run.right_cause)]
    if misses:
        report.table("Misses", "Run", "Culprit", "Slowdown", "Verdict")
    for run in misses:
        culprit = f"node{run.fault['rank']}" if run.fault else "none"
        slowdown = f"{run.slowdown_ms:.1f} of {run.step_ms:.1f} ms"
        report.row(run.name, culprit, slowdown, " ".join(run.verdict["summary"]))


def main():
    parser = argparse.ArgumentParser(prog="./dev bench verdict", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--again", action="store_true", help="merge the seed's stored runs again")
    args = parser.parse_args()
    benchmark.isolate()
    directory = benchmark.CACHE / f"verdict-{args.seed}"
    if args.again:
        runs = merge_again(directory)
    else:
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(parents=True)
        runs = []
        for framework in RANKS:
            runs += run_all(framework, args.seed, directory)
            truth = json.dumps(list(map(dataclasses.asdict, runs)), indent=1)
            (directory / "truth.json").write_text(truth)
    progress(f"Seed {args.seed}; the runs are in {directory}")
    report = benchmark.Report()
    counted, healthy = [r for r in runs if r.counts], [r for r in runs if not r.fault]
    print_scores(report, runs, counted, healthy)
    print_targets(report, runs, counted, healthy)
    print_misses(report, runs)
    for framework in RANKS:
        if crashes := sum(run.crashes for run in runs if run.framework == framework):
            print(f"\nCaptures repeated after a {benchmark.NAMES[framework]} crash: {crashes}")
    report.finish()


main()
