"""One worker of a Keras job that knows nothing of podprof. Worker 1's generator is slow."""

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


class Model(tf.keras.Model):
    """Keras 3 cannot reduce its own logs over several workers, so this step keeps none."""

    def __init__(self):
        super().__init__()
        self.dense = tf.keras.layers.Dense(1)

    def call(self, x):
        return self.dense(x)


with strategy.scope():
    model = Model()
    model(np.ones((1, 64), np.float32))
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
