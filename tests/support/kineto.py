"""Kineto traces of GPU jobs, shaped after the public ones. Times are microseconds."""

import json
import os
import pathlib

BASE_NS = 1_790_000_000_000_000_000
MAIN, AUTOGRAD, GLOO = 100, 101, 102
COMPUTE_STREAM, NCCL_STREAM = 7, 20
LAUNCH_US = 5


def public_sets():
    folder = os.environ.get("PODPROF_PYTORCH")
    found = pathlib.Path(folder).glob("*/*.json.gz") if folder else []
    return sorted({path.parent for path in found if not path.name.startswith("timeline-")})


class Rank:
    """A host whose clock runs on as it launches, and a GPU that runs what it is given in turn."""

    def __init__(self, rank, world_size):
        self.rank, self.world_size = rank, world_size
        self.events = []
        self.now = 1000.0
        self.free = {COMPUTE_STREAM: 0, NCCL_STREAM: 0}
        self.correlation = 0
        self.thread = MAIN

    def span(self, category, name, start, end, tid=None, **args):
        on_gpu = category in ("kernel", "gpu_memcpy")
        event = {"ph": "X", "cat": category, "name": name, "pid": 0 if on_gpu else MAIN}
        event |= {"tid": tid or self.thread, "ts": round(start, 3), "dur": round(end - start, 3)}
        self.events.append(event | {"args": args})

    def spend(self, name, us, category="user_annotation"):
        self.span(category, name, self.now, self.now + us)
        self.now += us

    def launch(self, op, host_us, call="cudaLaunchKernel"):
        """Returns the correlation."""
        self.correlation += 1
        end = self.now + host_us
        self.span("cpu_op", op, self.now, end)
        self.span("cuda_runtime", call, end - LAUNCH_US, end - 1, correlation=self.correlation)
        self.now = end
        return self.correlation

    def run(self, kernel, us, correlation):
        start = max(self.now, self.free[COMPUTE_STREAM]) + 1
        self.free[COMPUTE_STREAM] = start + us
        self.span("kernel", kernel, start, start + us, COMPUTE_STREAM, correlation=correlation)

    def op(self, name, kernel_us, host_us=20):
        self.run(f"kernel_of_{name.split('::')[-1]}", kernel_us, self.launch(name, host_us))

    def synchronize(self):
        end = max(self.now, *self.free.values()) + 5
        self.span("cpu_op", "aten::item", self.now, end + 1)
        self.span("cuda_runtime", "cudaStreamSynchronize", self.now + 1, end)
        self.now = end + 1

    def wait_for_collectives(self):
        self.free[COMPUTE_STREAM] = max(self.free.values())

    def document(self, offset_us=0):
        end = max(self.now, *self.free.values())
        window = {"ph": "X", "cat": "Trace", "name": "PyTorch Profiler (0)", "ts": 900, "dur": end}
        return {
            "schemaVersion": 1,
            "deviceProperties": [{"id": 0, "name": "NVIDIA H100", "computeMajor": 9}],
            "distributedInfo": {
                "backend": "nccl",
                "rank": self.rank,
                "world_size": self.world_size,
            },
            "traceEvents": [*self.events, window],
            "baseTimeNanoseconds": BASE_NS + 1000 * offset_us,
        }


def collective(
    ranks,
    transfer_us,
    call="allreduce",
    group="0",
    kind="default_pg",
    blocks=True,
    stream=NCCL_STREAM,
):
    """Each rank waits inside its kernel for the last. `call` may be a list, with one for each."""
    starts = []
    for rank in ranks:
        rank.launch("c10d::collective_", 20)
        starts.append(max(rank.now, rank.free[COMPUTE_STREAM], rank.free.get(stream, 0)) + 1)
    end = max(starts) + transfer_us
    calls = [call] * len(ranks) if isinstance(call, str) else call
    for rank, start, own_call in zip(ranks, starts, calls, strict=True):
        args = {"correlation": rank.correlation, "Collective name": own_call, "dtype": "Float"}
        args |= {"In msg nelems": 1_000_000, "Group size": len(ranks)}
        args |= {"Process Group Name": group, "Process Group Description": kind}
        rank.span("kernel", "ncclDevKernel_Generic", start, end, stream, **args)
        rank.free[stream] = end
        if blocks:
            rank.wait_for_collectives()


def gloo_barrier(ranks):
    for rank in ranks:
        rank.spend("c10d::barrier", 30, "cpu_op")
    end = max(rank.now for rank in ranks) + 200
    for rank in ranks:
        rank.span("user_annotation", "gloo:barrier", rank.now + 10, end, GLOO)
        rank.now = end + 20


def train(world_size, step, steps=8, marked=True):
    """Calls step(ranks, number) for each step, between a DataLoader and an optimizer."""
    ranks = [Rank(i, world_size) for i in range(world_size)]
    for number in range(steps):
        starts = [rank.now for rank in ranks]
        for rank in ranks:
            rank.spend("enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__", 100)
        step(ranks, number)
        for rank, start in zip(ranks, starts, strict=True):
            rank.wait_for_collectives()
            update = rank.now
            rank.op("aten::_foreach_add_", 500)
            rank.span("user_annotation", "Optimizer.step#AdamW.step", update, rank.now)
            if marked:
                rank.span("user_annotation", f"ProfilerStep#{number + 10}", start, rank.now)
    return ranks


def write(folder, ranks, offsets_us=None):
    folder.mkdir(exist_ok=True)
    for rank in ranks:
        document = rank.document(offsets_us[rank.rank] if offsets_us else 0)
        (folder / f"rank{rank.rank}.json").write_text(json.dumps(document, indent=1))
    return folder
