"""Whether a PyTorch job survives many captures, and workers that are killed during them."""

import argparse
import gzip
import json
import pathlib
import random
import subprocess
import tempfile
import time

import benchmark
from jobs import TorchJob, python_of
from pod import Pod, statuses

RANKS, KILL_EVERY = 2, 5
ENVIRONMENTS = "torch", "torch-old"


def endure(directory, environment, captures):
    """Counts the whole captures of those that were left alone, and the kills."""
    chance, whole, kills, spreads_ms = random.Random(1), 0, 0, []
    arguments = "--steps=10000000", "--base-ms=50"
    with (
        Pod(directory) as pod,
        TorchJob(directory, RANKS, *arguments, environment=environment) as job,
    ):
        pod.start_collector()
        worker = pod.start_worker("node", "kineto")
        for number in range(1, captures + 1):
            options = ["--option", "python_tracer_level=1"] * (number % 4 == 0)
            capture = pod.begin("capture", "--duration", "300ms", "--expect", 1, *options)
            if number % KILL_EVERY == 0:
                time.sleep(chance.uniform(0, 4))  # anywhere from the request to the upload
                worker.crash()
                time.sleep(chance.uniform(0, 2))
                worker = pod.restart(worker)
                capture.communicate(timeout=300)
                kills += 1
            else:
                output, _ = capture.communicate(timeout=300)
                receipt = json.loads(output or "{}")
                if capture.returncode == 0 and len(statuses(receipt)) == RANKS:
                    whole += 1
                    spreads_ms.append(start_spread_ms(pod.run_dir(receipt["run"])))
                else:
                    benchmark.progress(f"capture {number}: {capture.said()[-600:]}")
            job.wait_for_steps()
    return whole, kills, spreads_ms


def start_spread_ms(run):
    starts = []
    for path in run.glob("*.json.gz"):
        trace = json.loads(gzip.decompress(path.read_bytes()))
        window = next(event for event in trace["traceEvents"] if event.get("cat") == "Trace")
        starts.append(trace["baseTimeNanoseconds"] / 1e6 + window["ts"] / 1e3)
    return max(starts) - min(starts)


def main():
    parser = argparse.ArgumentParser(prog="./dev bench pytorch", description=__doc__)
    parser.add_argument("--captures", type=int, default=100)
    captures = parser.parse_args().captures
    benchmark.isolate(*ENVIRONMENTS)
    report = benchmark.Report()
    columns = "PyTorch", "Captures", "With the worker killed", "Whole, of the rest", "Start spread"
    report.table("Captures of one job, which must never die", *columns)
    for environment in ENVIRONMENTS:
        asking = python_of(environment), "-c", "import torch; print(torch.__version__)"
        version = subprocess.check_output(asking, text=True).strip()
        with tempfile.TemporaryDirectory() as scratch:
            whole, kills, spreads_ms = endure(pathlib.Path(scratch), environment, captures)
        all_whole = report.target(f"{whole} of {captures - kills}", whole == captures - kills)
        report.row(version, captures, kills, all_whole, benchmark.spread(spreads_ms, " ms"))
    report.finish()


main()
