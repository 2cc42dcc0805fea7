"""One TensorFlow process. Each line of input calls a function below, and gets a line of JSON."""

import json
import sys

import numpy as np
import tensorflow as tf
from tensorflow.python.debug.lib import debug_utils

v1 = tf.compat.v1


def watch(op, tensor, name, port):
    return op(input=tensor, tensor_name=f"{name}:0", debug_urls=[f"grpc://127.0.0.1:{port}"])


def train(port, steps, poisoned_step):
    """Training in a tf.function. A negative input makes the logarithm a NaN."""
    weights = tf.Variable(tf.ones([8, 1]))

    @tf.function
    def step(batch):
        batch = watch(tf.raw_ops.DebugIdentity, batch, "input", port)
        features = watch(tf.raw_ops.DebugIdentity, tf.math.log(batch), "log_features", port)
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((features @ weights) ** 2)
        weights.assign_sub(0.01 * tape.gradient(loss, weights))
        return (
            watch(tf.raw_ops.DebugNanCount, loss, "loss", port),
            watch(tf.raw_ops.DebugNumericSummary, weights, "weights", port),
        )

    for i in range(steps):
        step(tf.fill([4, 8], -1.0 if i == poisoned_step else 2.0))


def send_large(port):
    """20 MB, with trouble in the first and last chunks."""
    data = np.random.default_rng(0).normal(3, 1, (1000, 5000)).astype(np.float32)
    data[0, 0] = data[500, 7] = data[-1, -1] = np.nan
    data[1, 1], data[-1, -2] = np.inf, -np.inf
    return send(port, tf.constant(data), "large")


def send(port, tensor, name):
    """Returns what NumPy makes of the tensor."""
    watch(tf.raw_ops.DebugIdentity, tensor, name, port)
    with np.errstate(invalid="ignore"):
        data = tensor.numpy().astype(np.float64)
    finite = data[np.isfinite(data)]
    facts = {"dtype": tensor.dtype.name, "shape": list(data.shape), "count": data.size}
    facts |= {"nan_count": int(np.isnan(data).sum()), "inf_count": int(np.isinf(data).sum())}
    return facts | {"min": finite.min(), "max": finite.max(), "mean": finite.mean()}


def send_types(port):
    """Most bit patterns of the narrow floats, and large integers."""
    tensors = [
        tf.constant(np.arange(256**dtype.size).astype(f"u{dtype.size}").view(dtype.as_numpy_dtype))
        for dtype in (
            tf.float16,
            tf.bfloat16,
            tf.dtypes.experimental.float8_e5m2,
            tf.dtypes.experimental.float8_e4m3fn,
        )
    ]
    # With all of them, each mean would be 0.
    tensors = [tf.constant(t.numpy()[: len(t) * 3 // 4]) for t in tensors]
    for name in "int8 int16 int32 int64 uint8 uint16 uint32 uint64".split():
        tensors.append(tf.constant(np.array([np.iinfo(name).min // 2, np.iinfo(name).max], name)))
    tensors += [tf.constant([True, False]), tf.constant(0.1, tf.float64)]
    watch(tf.raw_ops.DebugIdentity, tf.constant(["x" * 3_000_000] * 3), "strings", port)
    watch(tf.raw_ops.DebugIdentity, tf.zeros([0, 3]), "empty", port)
    return {t.dtype.name: send(port, t, t.dtype.name) for t in tensors}


def flood(port, count):
    """Healthy tensors with long names, and then one NaN."""
    values = tf.range(64.0)
    for _ in range(count - 1):
        watch(tf.raw_ops.DebugIdentity, values, "n" * 900, port)
    watch(tf.raw_ops.DebugIdentity, tf.constant([np.nan]), "last", port)


class Session:
    def __init__(self):
        with tf.Graph().as_default():
            weight = v1.get_variable("weight", initializer=1.0)
            ballast = tf.constant(np.arange(1_500_000, dtype=np.float32), name="ballast")
            loss = tf.square(weight - tf.gather(ballast, tf.cast(weight, tf.int32)) / 2, "loss")
            self.train = v1.train.GradientDescentOptimizer(0.1).minimize(loss), loss
            self.session = v1.Session()
            self.session.run(v1.global_variables_initializer())


sessions = {}


def run_session(port, steps):
    """Runs a tf.compat.v1 graph of 6 MB with a gated watch on its loss."""
    job = sessions[port] = sessions.get(port) or Session()
    for step in steps:
        options = v1.RunOptions()
        debug_utils.add_debug_tensor_watch(
            options,
            "loss",
            debug_ops="DebugIdentity(gated_grpc=true)",
            debug_urls=f"grpc://127.0.0.1:{port}",
            global_step=step,
        )
        job.session.run(job.train, options=options)


def nodes_of(path):
    with open(path, "rb") as file:
        return [node.name for node in v1.GraphDef.FromString(file.read()).node]


for line in sys.stdin:
    function, *arguments = json.loads(line)
    print(json.dumps(globals()[function](*arguments)), flush=True)
