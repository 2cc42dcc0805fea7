"""Commands under `podprof run`, with a home, a /tmp and a spool of their own."""

import json
import os
import pathlib
import shutil
import subprocess
import tempfile

import podprof
from pod import Process

STEPPER = podprof.BINARY.parent / "tracer_stepper"
STEPPER_EXIT_CODE = 7
LAUNCHERS = ("SLURM", "OMPI_", "TPU_WORKER", "MASTER_", "RANK", "WORLD_SIZE", "PODPROF_")


class Site:
    """Use it in a `with`, which ends all that it started."""

    def __init__(self, directory, **variables):
        self.directory = pathlib.Path(directory)
        self.logdir = self.directory / "logs"
        # pytest's directories are too deep for sockets.
        self.tmp = pathlib.Path(tempfile.mkdtemp(prefix="pp"))
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith(LAUNCHERS)}
        self.environment |= {
            "HOME": str(self.directory / "home"),
            "PODPROF_TMPDIR": str(self.tmp),
            "PODPROF_SPOOL": str(self.directory / "spool"),
            "PODPROF_NAME": "node",
            **variables,
        }
        self.processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.wait()
        podprof.wait_for(lambda: not self.daemons(), "the daemons to end", timeout=90)
        shutil.rmtree(self.tmp)

    def start(self, options, *command, variables=None, prefix=(), **popen):
        environment = self.environment | {k: str(v) for k, v in (variables or {}).items()}
        words = [*prefix, podprof.BINARY, "run", "--logdir", self.logdir, *options, "--", *command]
        log = self.directory / f"run-{len(self.processes)}.log"
        self.processes.append(Process(words, log, env=environment, **popen))
        return self.processes[-1]

    def start_stepper(self, *options, step_ms=10, **more):
        """Returns once it steps. It has the rank's `job_pid`; finish() ends it."""
        path = self.directory / f"stepper-{len(self.processes)}"
        process = self.start(options, STEPPER, step_ms, path, **more)
        podprof.wait_for(lambda: path.exists() or process.poll() is not None, "the stepper")
        process.file, process.job_pid = path, int(path.read_text())
        return process

    def start_steppers(self, count, *options, **variables):
        """Each on a host of its own, as a launcher would."""
        variables |= {"WORLD_SIZE": count, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 1}
        head = ["--head", f"127.0.0.1:{podprof.free_port()}"]
        return [
            self.start_stepper(
                *(head if rank == 0 else ["--collector", head[1], "--key", self.keys]),
                *options,
                variables=variables | {"RANK": rank, "PODPROF_NAME": f"node{rank}"},
            )
            for rank in range(count)
            if rank == 0 or podprof.wait_for(self.keys.exists, "keys")
        ]

    @property
    def keys(self):
        return self.directory / "home/.podprof/keys"

    def ask(self, *args, code=0):
        return podprof.run(*args, code=code, env=self.environment, cwd=self.directory)

    def running_jobs(self):
        return [json.loads(path.read_text()) for path in self.tmp.glob("*/*/job.json")]

    def status(self):
        """What `top` says of the only job, or None while it has no answer."""
        if not (jobs := self.running_jobs()):
            return None
        words = [podprof.BINARY, "top", "--json", "--collector", jobs[0]["collector"]]
        words += ["--key", jobs[0]["key"]] if jobs[0]["key"] else []
        done = subprocess.run(words, env=self.environment, capture_output=True)
        return json.loads(done.stdout) if done.returncode == 0 else None

    def wait_for_steps(self, steps=10, ranks=1, timeout=60):
        def has_stepped():
            status = self.status()
            return status and status["ranks"] == ranks and status["steps"] >= steps and status

        return podprof.wait_for(has_stepped, f"{steps} steps of {ranks} ranks", timeout)

    def incidents(self):
        if not self.logdir.exists():
            return []
        listed = self.ask("incidents", "--logdir", self.logdir, "--json").stdout
        return json.loads(listed)["incidents"]

    def said(self):
        return "".join(process.said() for process in self.processes)

    def wait_for_line(self, text, timeout=60):
        try:
            podprof.wait_for(lambda: text in self.said(), repr(text), timeout)
        except AssertionError as error:
            raise AssertionError(f"{error}:\n{self.said()[-5000:]}") from None

    def verdict(self):
        (path,) = self.logdir.glob("plugins/profile/*/podprof/verdict.json")
        return json.loads(path.read_text())

    def daemons(self):
        """The process ids of this site's daemons, each with "worker" or "collector"."""
        files = {path.stat().st_ino for path in self.tmp.glob("*/*/locks") if path.exists()}
        roles = {"3": "worker", "4": "collector"}
        held = (line.split() for line in pathlib.Path("/proc/locks").read_text().splitlines())
        return {
            int(pid): roles[first]
            for _, kind, *_, pid, file, first, _ in held
            if kind == "POSIX" and int(file.rpartition(":")[2]) in files and first in roles
        }


def finish(*steppers):
    """Lets them end, and checks that each has its own exit code."""
    for stepper in steppers:
        stepper.file.unlink()
    for stepper in steppers:
        assert stepper.wait(90) == STEPPER_EXIT_CODE, stepper.said()


def warnings(text):
    return [line for line in text.splitlines() if line.startswith("podprof: warning")]
