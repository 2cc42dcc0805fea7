"""An ordinary JAX job: a residual network and Adam, with marked steps."""

import jax
import jax.numpy as jnp
import numpy as np
import recording

WIDTH, BLOCKS, BATCH = 64, 24, 64

random = np.random.default_rng(1)
shapes = (WIDTH, 2 * WIDTH), (2 * WIDTH,), (2 * WIDTH, WIDTH), (WIDTH,)
weights = [[jnp.asarray(random.normal(0, 0.05, s)) for s in shapes] for _ in range(BLOCKS)]
zeros = jax.tree.map(jnp.zeros_like, weights)
state = weights, zeros, zeros


def loss(weights, batch):
    x = batch
    for up, up_bias, down, down_bias in weights:
        x = x + jax.nn.gelu(jax.nn.standardize(x) @ up + up_bias) @ down + down_bias
    return jnp.mean((x - jnp.roll(batch, 1, axis=1)) ** 2)


@jax.jit
def train_step(state, batch):
    weights, mean, square = state
    grads = jax.grad(loss)(weights, batch)
    mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, grads)
    square = jax.tree.map(lambda s, g: 0.999 * s + 0.001 * g * g, square, grads)
    weights = jax.tree.map(lambda w, m, s: w - 1e-3 * m / (s**0.5 + 1e-8), weights, mean, square)
    return weights, mean, square


def step(number):
    global state
    with jax.profiler.StepTraceAnnotation("train", step_num=number):
        with jax.profiler.TraceAnnotation("load_batch"):
            batch = random.random((BATCH, WIDTH), np.float32)
        state = jax.block_until_ready(train_step(state, batch))


# As a profiler server would record it: without Python's own calls.
options = jax.profiler.ProfileOptions()
options.python_tracer_level = 0
recording.main(step, lambda directory: jax.profiler.trace(directory, profiler_options=options))
