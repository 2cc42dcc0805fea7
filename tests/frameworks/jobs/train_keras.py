"""One worker of a Keras job that knows nothing of podprof. Worker 1's generator is slow.

Keras 3's fit() does not run on several workers, so the loop is the job's own."""

import json
import os
import time

import numpy as np
import tensorflow as tf

INDEX = json.loads(os.environ["TF_CONFIG"])["task"]["index"]
strategy = tf.distribute.MultiWorkerMirroredStrategy()


def batches():
    while True:
        time.sleep(0.08 if INDEX == 1 else 0.005)
        yield np.ones((32, 64), np.float32), np.ones((32, 1), np.float32)


with strategy.scope():
    model = tf.keras.Sequential([tf.keras.Input((64,)), tf.keras.layers.Dense(1)])
    optimizer = tf.keras.optimizers.SGD(1e-4)


@tf.function
def train_step(iterator):
    def step(x, y):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(x) - y))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)

    strategy.run(step, next(iterator))


signature = tf.TensorSpec((32, 64)), tf.TensorSpec((32, 1))
dataset = strategy.distribute_datasets_from_function(
    lambda _: tf.data.Dataset.from_generator(batches, output_signature=signature)
)
iterator = iter(dataset)
while True:
    train_step(iterator)
