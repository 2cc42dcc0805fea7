"""tiny_steps.py FRAMEWORK: prints the least CPU seconds of a step that does next to nothing."""

import itertools
import sys
import time

BLOCKS, STEPS = 60, 200


def jax_step():
    import jax

    double, x = jax.jit(lambda x: 2 * x), jax.numpy.ones(4)

    def step():
        with jax.profiler.StepTraceAnnotation("train"):
            double(x).block_until_ready()

    return step


def torch_step():
    import torch

    weight = torch.ones(4, requires_grad=True)
    optimizer = torch.optim.SGD([weight], lr=0.0)
    batches = iter(torch.utils.data.DataLoader(range(10**9), batch_size=None))

    def step():
        next(batches)
        weight.sum().backward()
        optimizer.step()

    return step


def tensorflow_step():
    import tensorflow as tf

    double, x = tf.function(lambda x: 2 * x), tf.ones(4)
    return lambda: double(x)


def block_seconds(step):
    began = time.thread_time()
    for _ in itertools.repeat(None, STEPS):
        step()
    return time.thread_time() - began


step = globals()[f"{sys.argv[1]}_step"]()
print(min(block_seconds(step) for _ in range(BLOCKS)) / STEPS)
