"""A JAX job that keeps a core busy. It prints when it reached its first line and its first step, on
the monotonic clock, and its median step in seconds."""

import time

FIRST_LINE = time.monotonic()
SECONDS = 3


def main():
    import statistics

    import jax

    step, x = jax.jit(lambda x: jax.numpy.tanh(x @ x)), jax.numpy.ones((512, 512))
    ends = []
    while not ends or ends[-1] < ends[0] + SECONDS:
        step(x).block_until_ready()
        ends.append(time.monotonic())
    print(
        FIRST_LINE, ends[0], statistics.median(b - a for a, b in zip(ends, ends[1:], strict=False))
    )


main()
