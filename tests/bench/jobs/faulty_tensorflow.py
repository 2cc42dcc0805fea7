"""One rank of a data-parallel TensorFlow job. Its extra compute is a MatMul inside the step."""

import json
import os

import faults
import tensorflow as tf
from faults import args

WIDTH, TRIAL_ROWS, MAX_ROWS = 1024, 512, 16384

workers = [f"127.0.0.1:{args.cluster_port + rank}" for rank in range(args.ranks)]
os.environ["TF_CONFIG"] = json.dumps(
    {"cluster": {"worker": workers}, "task": {"type": "worker", "index": args.rank}}
)
tf.config.threading.set_intra_op_parallelism_threads(1)
strategy = tf.distribute.MultiWorkerMirroredStrategy()
tf.profiler.experimental.server.start(args.profiler_port + args.rank)


def work_of(stage):
    """Prefetching hides a stage that is faster than the step, so a slow one must outlast it."""

    def work():
        delay_ms = faults.delay_ms("input", stage=stage)
        hidden_ms = faults.HOST_WORK_MS + faults.DEVICE_MS if delay_ms else 0
        faults.sleep(faults.LOAD_MS + hidden_ms + delay_ms)
        return True

    return tf.ensure_shape(tf.numpy_function(work, [], tf.bool), ())


data = tf.data.Dataset.from_tensors(tf.fill((64,), 0.01)).repeat().batch(32, drop_remainder=True)
data = data.filter(lambda _: work_of("Filter"))
data = data.map(lambda x: x * tf.cast(work_of("Map"), x.dtype))
batches = iter(data.prefetch(1))

with strategy.scope():
    weights = tf.Variable(tf.eye(64), aggregation=tf.VariableAggregation.ONLY_FIRST_REPLICA)
table = tf.Variable(tf.ones((MAX_ROWS, WIDTH)))


def extra_work(rows):
    return tf.reduce_sum(tf.matmul(table[:rows], table[:WIDTH], name="extra_work"))


def replica_step(x, rows):
    x += 1e-12 * extra_work(rows)
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.tanh(x @ weights) ** 2)
    gradient = tape.gradient(loss, weights)
    weights.assign_sub(0.01 * tf.distribute.get_replica_context().all_reduce("MEAN", gradient))
    return loss


@tf.function
def update(x, rows):
    return strategy.experimental_local_results(strategy.run(replica_step, args=(x, rows)))[0]


row_ms = faults.cpu_ms(lambda: extra_work(TRIAL_ROWS).numpy()) / TRIAL_ROWS
faults.train(
    lambda step: tf.profiler.experimental.Trace("train", step_num=step, _r=1),
    tf.profiler.experimental.Trace,
    lambda: next(batches),
    lambda batch: update(batch, tf.constant(int(faults.delay_ms("compute") / row_ms))).numpy(),
)
