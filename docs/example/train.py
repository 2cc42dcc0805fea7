"""The slow job of docs/tutorial.md. Usage: train.py RANK [READERS], for ranks 0, 1 and 2."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

rank = int(sys.argv[1])
readers = ThreadPoolExecutor(int(sys.argv[2]) if len(sys.argv) > 2 else 1)

jax.distributed.initialize("127.0.0.1:9100", 3, rank, cluster_detection_method="deactivate")
mesh = jax.sharding.Mesh(np.array(jax.devices()), ("data",))
by_rank = jax.NamedSharding(mesh, jax.P("data"))


def read_example(index: int) -> Any:
    time.sleep(0.006 if rank == 2 else 0.0005)  # Rank 2's storage is far away.
    return np.full(64, index / 16, np.float32)


def load_batch() -> Any:
    examples = np.stack(list(readers.map(read_example, range(16))))
    return jax.make_array_from_process_local_data(by_rank, examples)


def accelerator(rows: Any) -> Any:
    time.sleep(0.2)  # Stands for a large model's work.
    return rows


def one_shard(rows: Any) -> Any:
    return jax.pure_callback(accelerator, rows, rows)


model = jax.shard_map(
    one_shard, mesh=mesh, in_specs=by_rank.spec, out_specs=by_rank.spec, check_vma=False
)


def update(weights: Any, batch: Any) -> Any:
    batch = model(batch)
    return weights - 0.01 * jax.grad(lambda w: jnp.mean(jnp.tanh(batch @ w) ** 2))(weights)


train_step = jax.jit(update)
weights = np.eye(64, dtype=np.float32)
for step in range(60):
    with jax.profiler.StepTraceAnnotation("train", step_num=step):
        with jax.profiler.TraceAnnotation("load_batch"):
            batch = load_batch()
        weights = train_step(weights, batch).block_until_ready()
