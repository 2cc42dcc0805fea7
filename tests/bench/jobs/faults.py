"""The training loop of the verdict benchmark, whose fault can be switched while it runs.

The file named by --fault holds {} or {"kind", "rank", "ms", "stage", "period"}, where `ms` is
the delay to add to the average step.
"""

import argparse
import itertools
import json
import pathlib
import time

import numpy as np

WARMUP_STEPS = 5
LOAD_MS, HOST_WORK_MS, DEVICE_MS, TURN_MS = 2, 8, 46, 12
CHECKPOINT_PERIOD = 4

parser = argparse.ArgumentParser(description=__doc__)
for option in "--rank", "--ranks", "--profiler-port", "--cluster-port":
    parser.add_argument(option, type=int, required=True)
parser.add_argument("--fault", type=pathlib.Path, required=True)
args = parser.parse_args()


def current():
    return json.loads(args.fault.read_text())


def delay_ms(kind, **details):
    """What this rank must add now, for a fault of that kind."""
    fault = current()
    return (
        fault["ms"] if ({"kind": kind, "rank": args.rank} | details).items() <= fault.items() else 0
    )


def sleep(ms):
    time.sleep(ms / 1000)


def cpu_ms(function):
    """What a call takes once it is compiled, however busy the machine is."""
    function()
    start = time.process_time()
    function()
    return (time.process_time() - start) * 1000


def host_work():
    """A fixed amount of CPU time, which takes longer on a starved host."""
    matrix = np.ones((96, 96), np.float32)
    end = time.thread_time() + HOST_WORK_MS / 1000
    while time.thread_time() < end:
        matrix @ matrix


def train(mark_step, annotate, load_batch, train_step):
    for step in itertools.count():
        if step >= WARMUP_STEPS:
            print("step", step, time.time_ns(), flush=True)
        with mark_step(step):
            with annotate("load_batch"):
                batch = load_batch()
            # Sleep stands for an accelerator. The ranks share a machine, so they take turns on
            # its CPU, as if each had its own.
            with annotate("wait_for_device"):
                sleep(args.rank * TURN_MS)
            with annotate("augment"):
                host_work()
            with annotate("wait_for_device"):
                sleep(DEVICE_MS - args.rank * TURN_MS)
            period = current().get("period", CHECKPOINT_PERIOD)
            if step % period == 0:
                with annotate("write_checkpoint"):
                    sleep(1 + period * delay_ms("pause"))
            train_step(batch)
