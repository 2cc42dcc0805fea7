"""Real JAX, TensorFlow and PyTorch jobs, for suites that run under tests/frameworks/isolated.sh."""

import functools
import itertools
import os
import signal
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


class TorchJob:
    """jobs/train_torch.py under torchrun, with Kineto's two variables, as a context manager."""

    def __init__(self, directory, ranks, *arguments, environment="torch"):
        self.directory, self.ranks = directory, ranks
        self.log = directory / "torchrun.log"
        launcher = ["-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
        launcher += ["--master-addr=127.0.0.1", f"--master-port={next(_first_ports)}"]
        script = [ROOT / "tests/frameworks/jobs/train_torch.py", "--step-log", directory]
        self.command = list(map(str, [python_of(environment), *launcher, *script, *arguments]))

    def __enter__(self):
        config = str(ROOT / "deploy/share/podprof/kineto.conf")
        variables = os.environ | {"KINETO_USE_DAEMON": "1", "KINETO_CONFIG": config}
        with self.log.open("w") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, env=variables)
        try:
            self.wait_for_steps()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        """torchrun ends its ranks."""
        self.process.send_signal(signal.SIGTERM)
        self.process.wait()

    def steps(self):
        logs = (self.directory / f"rank{rank}.txt" for rank in range(self.ranks))
        return min(log.read_text().count("\n") if log.exists() else 0 for log in logs)

    def wait_for_steps(self):
        """Returns when every rank has ended another step."""
        before = self.steps()

        def advanced():
            assert self.process.poll() is None, f"the job ended:\n{self.log.read_text()[-3000:]}"
            return self.steps() > before

        wait_for(advanced, "the job to train", timeout=180)
