"""Real JAX and TensorFlow jobs, for suites that run under tests/frameworks/isolated.sh."""

import functools
import itertools
import os
import subprocess

from podprof import ROOT, venv_python, wait_for

SCRIPTS = {"jax": "train_jax.py", "tensorflow": "train_tf.py"}
PORTS_PER_JOB = 40
_first_ports = itertools.count(22000, PORTS_PER_JOB)


@functools.cache
def python_of(framework):
    """Profiler servers bind every interface, and the frameworks look for cloud services."""
    assert os.environ.get("NO_GCE_CHECK"), "run this under tests/frameworks/isolated.sh"
    return venv_python(framework)


class Job:
    """All ranks of one job, as a context manager. `options` are those of jobs/rank_args.py:

    with Job("jax", tmp_path, ranks=3, slow_rank=1) as job: ...job.targets...
    """

    def __init__(self, framework, directory, ranks, **options):
        port = next(_first_ports)
        options |= {
            "ranks": ranks,
            "profiler_port": port,
            "cluster_port": port + PORTS_PER_JOB // 2,
        }
        self.command = [python_of(framework), ROOT / "tests/frameworks/jobs" / SCRIPTS[framework]]
        self.command += [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
        self.targets = [f"127.0.0.1:{port + rank}" for rank in range(ranks)]
        self.logs = [directory / f"{framework}-{port + rank}.log" for rank in range(ranks)]
        self.processes = []

    def __enter__(self):
        try:
            for rank, path in enumerate(self.logs):
                with path.open("w") as log:
                    command = [*self.command, f"--rank={rank}"]
                    self.processes.append(subprocess.Popen(command, stdout=log, stderr=log))
            self.wait_for_steps()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
        for process in self.processes:
            process.wait()

    def step_starts(self, rank):
        """When each step after the warm-up began by the job's own clock, in Unix nanoseconds."""
        lines = self.logs[rank].read_text().split("\n")[:-1]
        return [int(line.split()[2]) for line in lines if line.startswith("step ")]

    def wait_for_steps(self):
        """Returns when every rank has begun another step."""
        before = [len(self.step_starts(rank)) for rank in range(len(self.logs))]

        def advanced():
            for process, log in zip(self.processes, self.logs, strict=True):
                assert process.poll() is None, f"a rank ended:\n{log.read_text()}"
            return all(len(self.step_starts(rank)) > n for rank, n in enumerate(before))

        wait_for(advanced, "the job to train", timeout=180)
