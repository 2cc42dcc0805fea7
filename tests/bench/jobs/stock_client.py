"""TensorFlow's capture client, without its start-up.

Reads {"targets", "logdir", "duration_ms"} as JSON, one per line. Answers each with the Unix
nanoseconds at which the call began and ended.
"""

import json
import os
import sys
import time

import tensorflow as tf

# The client prints its progress on stdout.
answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
trace = tf.profiler.experimental.client.trace
for request in map(json.loads, sys.stdin):
    start_ns = time.time_ns()
    trace(",".join(request["targets"]), request["logdir"], request["duration_ms"])
    print(json.dumps([start_ns, time.time_ns()]), file=answers, flush=True)
