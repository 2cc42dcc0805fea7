"""The inputs of the merge benchmark. Each is made on first use, and kept in CACHE."""

import functools
import itertools
import os
import random
import shutil
import subprocess

import synthetic
import synthetic_formats
import xspace
from benchmark import CACHE, JOBS, progress
from jobs import python_of
from podprof import BINARY, run
from synthetic import US, Span

REAL = ("tensorflow", "jax")
KINDS = (*REAL, "gpu", "tpu")
TRACE_BYTES = 9_400_000
SYNTHETIC_HOSTS = 4
# Shapes that give traces of about TRACE_BYTES.
SYNTHETIC = {
    "gpu": {"kind": "jax-gpu", "devices": 8, "steps": 20, "ops": 680},
    "tpu": {"kind": "tpu", "devices": 8, "steps": 20, "ops": 1450},
}
PLANE, HOSTNAME = 1, 4


def cached(name, make):
    """The files of the directory CACHE/name, which `make(directory)` fills once."""
    directory = CACHE / name
    if not directory.exists():
        progress(f"making {directory}")
        partial = CACHE / f"{name}.partial"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        make(partial)
        os.sync()
        partial.rename(directory)
    return sorted(directory.iterdir())


def host_name(index):
    return f"node{index:04}"


def record(framework, directory):
    script = JOBS / f"record_{framework}.py"
    trace = directory / f"{framework}.xplane.pb"
    subprocess.run([python_of(framework), script, trace, str(TRACE_BYTES)], check=True)


def simulate(kind, directory, **changes):
    # The references know the copies only by these names.
    copy_names = ("MemcpyHToD", "MemcpyDToH")
    shape = SYNTHETIC[kind] | {"op_us": 50, "jitter": 0.03, "copy_names": copy_names} | changes
    synthetic.Pod(hosts=SYNTHETIC_HOSTS, **shape).write(directory)


def originals(kind):
    return cached(kind, functools.partial(record if kind in REAL else simulate, kind))


def gpu_steps(steps):
    """The GPU originals, with that many steps."""
    return cached(f"gpu-{steps}-steps", functools.partial(simulate, "gpu", steps=steps))


def hosts(kind, count):
    """One file per host: the originals in turn, each under a host name of its own."""

    def copy(directory):
        traces = [xspace.decode(path.read_bytes())[PLANE] for path in originals(kind)]
        for index, planes in zip(range(count), itertools.cycle(traces)):
            name = host_name(index)
            trace = xspace.message({PLANE: planes, HOSTNAME: name})
            (directory / f"{name}.xplane.pb").write_bytes(trace)

    return cached(f"{kind}-{count}", copy)


def long_trace(kind, times):
    """The first original, `times` as long."""

    def lengthen(directory):
        with (directory / f"{host_name(0)}.xplane.pb").open("wb") as out:
            command = [BINARY.with_name("bench_lengthen"), originals(kind)[0], str(times)]
            subprocess.run(command, stdout=out, check=True)

    return cached(f"{kind}-x{times}", lengthen)[0]


def copied_summaries(traces, count, directory):
    """Hosts that take the traces' summaries in turn. Their raw traces would not fit."""
    directory.mkdir()
    summaries = [directory / f"{host_name(host)}.summary" for host in range(count)]
    for trace, summary in zip(traces, summaries, strict=False):
        run("summarize", trace, "--out", summary)
    for host in range(len(traces), count):
        shutil.copyfile(summaries[host % len(traces)], summaries[host])
    return [directory]


def iterators(count):
    """One trace with that many tf.data pipelines."""

    def write(directory):
        space = xspace.Space(host_name(0))
        line = space.plane("/host:CPU").line(1, "python")
        for i in range(count):
            line.add("Iterator::Root", 10 * i * US, (10 * i + 5) * US, id=i + 1, parent_id=0)
        space.write(directory / f"{host_name(0)}.xplane.pb")

    return cached(f"iterators-{count}", write)


def unpaired_hosts(count):
    """Hosts that have no step number and no time in common."""

    def write(directory):
        for host in range(count):
            space = xspace.Space(host_name(host))
            line = space.plane("/host:CPU").line(1, "python")
            for step in range(20 * host, 20 * host + 10):
                line.add("train", 1000 * step * US, (1000 * step + 900) * US, step_num=step, _r=1)
                line.add("MatMul:MatMul", (1000 * step + 1) * US, (1000 * step + 500) * US)
            space.write(directory / f"{host_name(host)}.xplane.pb")

    return cached(f"unpaired-{count}", write)


class CollectivePod:
    """Hosts whose every step is a loop over many different all-reduces. One device is slow."""

    HOSTS, DEVICES, STEPS, OPS, LOOPS = 1024, 8, 10, 200, 25
    SLOW_HOST, SLOW_DEVICE = 700, 5
    COMPUTE, DELAY, CALL = 8000 * US, 4000 * US, 20 * US
    LOOP = COMPUTE + DELAY + OPS * CALL
    STEP = LOOPS * LOOP + 100 * US

    def __init__(self, kind):
        self.kind = kind

    def spans(self, step, slow, noise):
        """A device's step. It waits out the slow device's delay in a loop's first all-reduce."""
        for loop in range(self.LOOPS):
            time = step * self.STEP + 50 * US + loop * self.LOOP
            met = time + self.COMPUTE + self.DELAY
            start = time + self.COMPUTE + slow * self.DELAY - noise.randrange(20 * US)
            yield Span("kernel", 0, time, start), ("dot.0", "dot", "jit(train_step)/dot_general")
            for op in range(self.OPS):
                end = met + (op + 1) * self.CALL
                names = f"all-reduce.{op}", "all-reduce", f"jit(train_step)/layer_{op}/psum"
                yield Span("all-reduce", op + 1, start + US, end), names
                start = end + noise.randrange(4 * US)

    def add_tpu_step(self, writer, device, step, spans):
        plane = writer.plane(device)
        start, end = spans[0][0].start - US, spans[-1][0].end + US
        module = f"{synthetic_formats.MODULE}({synthetic_formats.PROGRAM_ID})"
        writer.add_timed(plane.line(1, "Steps"), str(step), start, end)
        plane.line(2, "XLA Modules").add(module, start, end, run_id=next(writer.ids))
        for span, names in spans:
            writer.add_op(plane.line(3, "XLA Ops"), span, span.index + 1, *names)

    def add_gpu_step(self, writer, device, step, spans):
        link = {"correlation_id": xspace.Unsigned(next(writer.ids))}
        launch = step * self.STEP + (10 + 2 * device) * US
        writer.main.add("cuGraphLaunch", launch, launch + US, device_id=device, **link)
        stream = writer.plane(device).line(13, "Stream #13(Compute)")
        details = xspace.Ref("regs:32 grid:1,2,1 block:128,1,1 occ_pct:50")
        for span, names in spans:
            stream.add(
                writer.kernel_name(span), span.start, span.end, **link, kernel_details=details,
                hlo_op=xspace.Ref(names[0]), hlo_module=xspace.Ref(synthetic_formats.MODULE),
                program_id=synthetic_formats.PROGRAM_ID,
            )  # fmt: skip

    def space(self, host):
        pod = synthetic.Pod(SYNTHETIC[self.kind]["kind"], self.HOSTS, self.DEVICES)
        space = xspace.Space(host_name(host))
        space.plane("Task Environment", profile_start_time=xspace.Unsigned(synthetic.EPOCH_NS))
        writer = synthetic_formats.WRITERS[pod.kind](pod, host, space)
        add_step = self.add_tpu_step if self.kind == "tpu" else self.add_gpu_step
        noise = random.Random(host)
        for step in range(self.STEPS):
            start = step * self.STEP
            writer.main.add("train", start + US, start + self.STEP, step_num=step, _r=1)
            for device in range(self.DEVICES):
                slow = (host, device) == (self.SLOW_HOST, self.SLOW_DEVICE)
                add_step(writer, device, step, list(self.spans(step, slow, noise)))
        return space

    def summarize(self, directory):
        """Writes a summary per host. The healthy hosts share one trace: all would take 20 GB."""

        def write(directory):
            for host in 0, self.SLOW_HOST:
                self.space(host).write(directory / f"{host_name(host)}.xplane.pb")

        healthy, slow = cached(f"collectives-{self.kind}", write)
        paths = [directory / f"{host_name(host)}.summary" for host in range(self.HOSTS)]
        run("summarize", healthy, "--out", paths[0])
        for path in paths[1:]:
            shutil.copyfile(paths[0], path)
        run("summarize", slow, "--out", paths[self.SLOW_HOST])
        return paths
