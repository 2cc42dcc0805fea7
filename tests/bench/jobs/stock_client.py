"""TensorFlow's capture client, without its start-up.

Reads {"targets", "logdir", "duration_ms"} as JSON, one per line. Answers each with the Unix
nanoseconds at which the call began and ended.
"""

import json
import sys
import time

import tensorflow as tf

trace = tf.profiler.experimental.client.trace
for request in map(json.loads, sys.stdin):
    start_ns = time.time_ns()
    trace(",".join(request["targets"]), request["logdir"], request["duration_ms"])
    print(json.dumps([start_ns, time.time_ns()]), flush=True)
