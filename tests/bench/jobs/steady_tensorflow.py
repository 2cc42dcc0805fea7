"""Trains without a pause, with a profiler server, and prints when each step begins."""

import argparse
import itertools
import time

import tensorflow as tf
from record_tensorflow import step

WARMUP_STEPS = 20

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--profiler-port", type=int, required=True)
tf.profiler.experimental.server.start(parser.parse_known_args()[0].profiler_port)
for number in itertools.count():
    if number >= WARMUP_STEPS:
        print("step", number, time.time_ns(), flush=True)
    step(number)
