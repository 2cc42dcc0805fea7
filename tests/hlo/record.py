"""Records tests/fixtures/hlo/sampler.xplane.pb: one JAX program with many kinds of instruction.

tests/frameworks/isolated.sh $(./dev venv jax) tests/hlo/record.py
"""

import pathlib
import shutil
import tempfile

import jax
import jax.numpy as jnp
from jax import lax

TARGET = pathlib.Path(__file__).parents[1] / "fixtures/hlo/sampler.xplane.pb"


@jax.jit
def sampler(images, kernel, table, rows):
    features = lax.conv_general_dilated(images, kernel, (2, 2), "SAME", rhs_dilation=(1, 2))
    pooled = lax.reduce_window(features, -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")
    tokens = jnp.pad(pooled.reshape(4, -1), ((0, 0), (1, 3)))[:, :128] + table[rows]

    def layer(state, _):
        return jnp.tanh(state @ table) * 0.5, state.sum()

    tokens, sums = lax.scan(layer, tokens, length=3)
    tokens = lax.cond(sums[0] > 0, jnp.sin, lambda x: jnp.sort(x)[::-1], tokens)
    scores = jnp.einsum("bij,bkj->bik", table.reshape(4, 32, 128), table.reshape(4, 32, 128))
    return table.at[rows].add(tokens), (scores.astype(jnp.bfloat16), jnp.argmax(tokens))


def main():
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    shapes = (4, 3, 32, 32), (8, 3, 3, 3), (128, 128)
    arguments = [jnp.ones(shape) for shape in shapes] + [jnp.arange(4)]
    jax.block_until_ready(sampler(*arguments))
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    with tempfile.TemporaryDirectory() as logdir:
        with jax.profiler.trace(logdir, profiler_options=options):
            for _ in range(2):
                jax.block_until_ready(sampler(*arguments))
        shutil.copyfile(next(pathlib.Path(logdir).rglob("*.xplane.pb")), TARGET)


if __name__ == "__main__":
    main()
