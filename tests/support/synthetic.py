"""Synthetic pods: a synchronous training loop, simulated and then written as traces.

    pod = Pod("jax-gpu", hosts=4, devices=8, slow=[Slow(host=2, device=5, extra_us=900)])
    paths = pod.write(directory)      # or pod.write_run(directory), which adds a manifest

In a step each host waits for input and copies it to its devices. Each device runs `ops` kernels,
the all-reduce, and the update. A collective ends at one instant for all its participants, who
wait in it for the last. `pod.schedule` is the truth, in picoseconds on the true clock.
"""

import dataclasses
import functools
import json
import pathlib
import random
from typing import NamedTuple

import synthetic_formats
from xspace import Space, Unsigned

US = 1_000_000
EPOCH_NS = 1_750_000_000_000_000_000
KINDS = tuple(synthetic_formats.WRITERS)


@dataclasses.dataclass(frozen=True)
class Slow:
    """A planted delay of `extra_us` in each step that it strikes."""

    host: int
    extra_us: float
    device: int | None = None  # None: all of the host's devices
    where: str = "kernel"  # or "copy", "input", or "subgroup" for its group's transfer
    pattern: str = "steady"  # "intermittent": each `period`th step; "moving": on to the next host
    period: int = 4
    op: int = 1  # which kernel

    def strikes(self, hosts, step, host, device):
        if self.pattern == "intermittent" and step % self.period != self.period - 1:
            return False
        victim = (self.host + step) % hosts if self.pattern == "moving" else self.host
        return host == victim and (self.device is None or device in (None, self.device))


class Span(NamedTuple):
    role: str  # "copy", "kernel", "subgroup", "all-reduce", "update" or "fetch"
    index: int  # among the step's kernels
    start: int
    end: int


@dataclasses.dataclass
class HostStep:
    number: int
    start: int
    input_start: int
    input_end: int
    devices: list[list[Span]]
    end: int = 0


@dataclasses.dataclass
class Pod:
    kind: str = "tf-gpu"  # one of KINDS
    hosts: int = 2
    devices: int = 2  # per host; always 1 on CPU
    steps: int = 8
    first_step: int = 100
    ops: int = 6  # kernels per step, at least 2
    op_us: float = 1000  # their mean length
    input_us: float = 150
    copy_us: float = 60
    collective_us: float = 400
    slow: list[Slow] = dataclasses.field(default_factory=list)
    # An all-gather halfway through the step, among each run of this many devices.
    subgroup: int = 0
    all_reduce: bool = True  # False leaves only the subgroups' collectives
    local_ids: bool = True  # run and correlation ids differ between hosts, as on accelerators
    clock_offset_us: dict[int, float] = dataclasses.field(default_factory=dict)  # host minus true
    late_steps: dict[int, int] = dataclasses.field(default_factory=dict)  # steps a host misses
    markers: bool = True
    origin: bool = True  # False omits profile_start_time, as TensorFlow 2.11 does
    jitter: float = 0  # the relative standard deviation of every duration
    seed: int = 1
    vendor: str = "nvidia"  # or "amd"
    # CUPTI's names. The references take these for compute, and know only MemcpyHToD and MemcpyDToH.
    copy_names: tuple[str, str] = ("MemcpyH2D", "MemcpyD2H")
    memory: bool = False  # allocator events on GPU and TPU; later hosts peak higher
    infeed: bool = True  # TPU: False leaves the core idle while the host reads, as JAX does
    sparse_cores: int = 0  # per TPU

    def __post_init__(self):
        if self.kind.endswith("cpu"):
            self.devices = 1
        self._random = random.Random(self.seed)

    def name(self, host):
        return f"node{host:02}"

    def _duration(self, us):
        factor = max(0.1, self._random.gauss(1, self.jitter)) if self.jitter else 1
        return round(us * factor * 1000) * 1000

    def _delay(self, where, step, host, device=None, op=None):
        return sum(
            round(slow.extra_us * US)
            for slow in self.slow
            if slow.where == where
            and op in (None, slow.op)
            and slow.strikes(self.hosts, step, host, device)
        )

    def _simulate_step(self, step, starts):
        gap = 2 * US
        hosts, queues = [], []
        for host, start in enumerate(starts):
            ready = start + 20 * US + self._duration(self.input_us)
            ready += self._delay("input", step, host)
            hosts.append(HostStep(self.first_step + step, start, start + 20 * US, ready, []))
            for device in range(self.devices):
                copy = self._duration(self.copy_us) + self._delay("copy", step, host, device)
                hosts[-1].devices.append([Span("copy", 0, ready + 20 * US, ready + 20 * US + copy)])
                queues.append((host, device, hosts[-1].devices[-1]))

        def run(role, index, us):
            for host, device, spans in queues:
                start = spans[-1].end + gap
                extra = self._delay(role, step, host, device, index)
                spans.append(Span(role, index, start, start + self._duration(us) + extra))

        def meet(role, size):
            for first in range(0, len(queues), size):
                group = [spans for _, _, spans in queues[first : first + size]]
                end = max(spans[-1].end for spans in group) + gap
                end += self._duration(self.collective_us)
                members = queues[first : first + size]
                end += max(self._delay(role, step, host, device) for host, device, _ in members)
                for spans in group:
                    spans.append(Span(role, 0, spans[-1].end + gap, end))

        for op in range(self.ops):
            run("kernel", op, self.op_us * (0.5 + op / (self.ops - 1)))
            if self.subgroup and op == self.ops // 2:
                meet("subgroup", self.subgroup)
        if self.all_reduce:
            meet("all-reduce", len(queues))
        run("update", self.ops, self.op_us / 4)
        run("fetch", 0, 10)
        for host in hosts:
            host.end = max(spans[-1].end for spans in host.devices) + 20 * US
        return hosts

    @functools.cached_property
    def schedule(self):
        """schedule[step][host] is a HostStep."""
        steps, starts = [], [100 * US] * self.hosts
        for step in range(self.steps):
            steps.append(self._simulate_step(step, starts))
            starts = [host.end + 5 * US for host in steps[-1]]
        return steps

    def _window(self, host):
        """The steps that a host records, and the true time at which it starts to."""
        steps = [step[host] for step in self.schedule[self.late_steps.get(host, 0) :]]
        return steps, steps[0].start - 4 * US

    def _offset_ns(self, host):
        return round(self.clock_offset_us.get(host, 0) * 1000)

    def origin_ns(self, host):
        """When the host began to record, on its own clock."""
        return EPOCH_NS + self._window(host)[1] // 1000 + self._offset_ns(host)

    def space(self, host, **layout):
        """One host's trace, which the caller may still change."""
        steps, zero = self._window(host)
        space = Space(self.name(host), **layout)
        writer = synthetic_formats.WRITERS[self.kind](self, host, space)
        for step in steps:
            devices = [
                [Span(s.role, s.index, s.start - zero, s.end - zero) for s in spans]
                for spans in step.devices
            ]
            times = [time - zero for time in (step.start, step.input_start, step.input_end)]
            writer.add_step(HostStep(step.number, *times, devices, step.end - zero))
        if self.origin:
            start = self.origin_ns(host)
            stop = start + (steps[-1].end - zero) // 1000 + 1000
            times = {"profile_start_time": Unsigned(start), "profile_stop_time": Unsigned(stop)}
            space.plane("Task Environment", **times)
        return space

    def write(self, directory):
        """Writes NAME.xplane.pb for each host, and returns the paths."""
        directory = pathlib.Path(directory)
        directory.mkdir(parents=True, exist_ok=True)
        return [
            self.space(host).write(directory / f"{self.name(host)}.xplane.pb")
            for host in range(self.hosts)
        ]

    def write_run(self, directory, clock_bound_ns=20_000):
        """Writes a run directory whose manifest has the true clock offsets, and returns it."""
        traces = [
            {
                "name": self.name(host),
                "host": self.name(host),
                "status": "stored",
                "size_bytes": path.stat().st_size,
                "origin_ns": self.origin_ns(host),
                "clock_offset_ns": self._offset_ns(host),
                "clock_bound_ns": clock_bound_ns,
            }
            for host, path in enumerate(self.write(directory))
        ]
        results = pathlib.Path(directory, "podprof")
        results.mkdir(exist_ok=True)
        manifest = {"format": 1, "run": results.parent.name, "start_ns": EPOCH_NS, "traces": traces}
        (results / "manifest.json").write_text(json.dumps(manifest))
        return results.parent
