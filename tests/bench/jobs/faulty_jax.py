"""One rank of a data-parallel JAX job. Its extra compute is a sort inside the compiled step."""

import faults
import jax
import jax.numpy as jnp
import numpy as np
from faults import args
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

TRIAL_SORTS = 20

coordinator = f"127.0.0.1:{args.cluster_port}"
jax.config.update("jax_cpu_collectives_implementation", "gloo")
jax.distributed.initialize(
    coordinator_address=coordinator,
    coordinator_bind_address=coordinator,
    num_processes=args.ranks,
    process_id=args.rank,
    local_device_ids=[0],
    cluster_detection_method="deactivate",
)
jax.profiler.start_server(args.profiler_port + args.rank)
mesh = Mesh(np.array(jax.devices()), ("data",))


def place(array, *axes):
    return jax.make_array_from_process_local_data(NamedSharding(mesh, P(*axes)), array)


@jax.jit
def extra_work(x, sorts):
    return jax.lax.fori_loop(0, sorts, lambda _, x: jnp.sort(-x.ravel()).reshape(x.shape), x)


@jax.jit
@jax.shard_map(mesh=mesh, in_specs=(P(), P("data"), P("data")), out_specs=P(), check_vma=False)
def update(weights, x, sorts):
    x = extra_work(x, sorts[0])
    gradient = jax.grad(lambda w: jnp.mean(jnp.tanh(x @ w) ** 2))(weights)
    return weights - 0.01 * jax.lax.pmean(gradient, "data")


examples = np.random.default_rng(args.rank).random((64, 64), np.float32)
weights = place(np.eye(64, dtype=np.float32))
sort_ms = faults.cpu_ms(lambda: extra_work(examples, TRIAL_SORTS).block_until_ready()) / TRIAL_SORTS


def load_batch():
    faults.sleep(faults.LOAD_MS + faults.delay_ms("input"))
    return place(examples, "data")


def train_step(batch):
    global weights
    sorts = np.array([faults.delay_ms("compute") / sort_ms], np.int32)
    weights = update(weights, batch, place(sorts, "data")).block_until_ready()


faults.train(
    lambda step: jax.profiler.StepTraceAnnotation("train", step_num=step),
    jax.profiler.TraceAnnotation,
    load_batch,
    train_step,
)
