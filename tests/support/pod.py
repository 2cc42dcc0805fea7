"""A collector, workers and targets that replay recorded traces, as real processes."""

import json
import os
import pathlib
import signal
import subprocess

import podprof
from xspace import field

REPLAY = podprof.BINARY.parent / "worker_replay_target"
TRACES = sorted((podprof.RECORDED / "jax-3rank-slow1").rglob("*.xplane.pb"))


class Process(subprocess.Popen):
    """Keeps stderr in a file, and can be started again with the same arguments."""

    def __init__(self, command, log, **options):
        self.log, self.options = log, options
        self.log_start = log.stat().st_size if log.exists() else 0
        with log.open("ab") as stream:
            super().__init__(list(map(str, command)), stderr=stream, text=True, **options)

    def said(self):
        return self.log.read_bytes()[self.log_start :].decode(errors="replace")

    def wait_for_line(self, text):
        def printed():
            ended = self.poll() is not None
            assert text in self.said() or not ended, f"ended without {text!r}:\n{self.said()}"
            return text in self.said()

        podprof.wait_for(printed, f"{text!r} in {self.log}")
        return self

    def crash(self):
        self.kill()
        self.wait()

    def stop(self):
        self.terminate()
        assert self.wait(60) == 0, self.said()

    def receipt(self, code=0):
        """What a command that was started with --json printed."""
        output, _ = self.communicate(timeout=300)
        assert self.returncode == code, f"exit code {self.returncode}:\n{self.said()}"
        return json.loads(output) if output else None


class Pod:
    """Use it in a `with`, which ends all that it started. `prefix` arguments wrap a command.

    Each daemon and command is run from what `binary` names at the time."""

    def __init__(self, directory, keys=False, address="127.0.0.1", binary=podprof.BINARY):
        self.binary = binary
        self.directory = pathlib.Path(directory)
        self.logdir = self.directory / "logs"
        self.endpoint = f"{address}:{podprof.free_port()}"
        self.keys = self.directory / "keys" if keys else None
        self.processes = []
        self.collector = None
        self.workers = {}
        self.directory.mkdir(parents=True, exist_ok=True)
        if keys:
            podprof.run("keys", self.keys, binary=binary)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        # Daemons get to exit by themselves, so that sanitizers can report.
        running = [process for process in self.processes if process.poll() is None]
        daemons = [p for p in running if p is self.collector or p in self.workers.values()]
        for process in daemons if not failure else []:
            process.send_signal(signal.SIGCONT)
            process.terminate()
            process.send_signal(signal.SIGINT)
        try:
            for process in daemons if not failure else []:
                assert process.wait(60) in (0, -signal.SIGINT, -signal.SIGTERM), process.said()
        finally:
            for process in running:
                process.kill()
            for process in running:
                process.wait()

    def spawn(self, name, *command, **options):
        self.processes.append(Process(command, self.directory / f"{name}.log", **options))
        return self.processes[-1]

    def key(self, role):
        return ["--key", self.keys / f"{role}.key"] if self.keys else []

    def start_collector(self, *args, prefix=()):
        command = ["collector", "--logdir", self.logdir, "--listen", self.endpoint]
        command += [*self.key("collector"), *args]
        self.collector = self.spawn("collector", *prefix, self.binary, *command)
        return self.collector.wait_for_line("listening on")

    def start_targets(self, *args, count=1, traces=TRACES, prefix=()):
        """One process that serves `count` ports; its `addresses` lists them."""
        command = [*prefix, REPLAY, "--count", count, *args, *traces]
        process = self.spawn("targets", *command, stdout=subprocess.PIPE)
        process.addresses = [f"127.0.0.1:{port}" for port in process.stdout.readline().split()]
        assert len(process.addresses) == count, process.said()
        return process

    def start_worker(self, name, targets, *args, prefix=()):
        """`targets` is one --target argument or a list of them."""
        command = ["worker", "--collector", self.endpoint, "--name", name, *self.key("worker")]
        command += ["--spool", self.directory / "spool", *args]
        for target in [targets] if isinstance(targets, str) else targets:
            command += ["--target", target]
        log = f"worker-{len(self.workers)}"
        self.workers[name] = self.spawn(log, *prefix, self.binary, *command)
        return self.workers[name]

    def start_hosts(self, count, *args, traces=TRACES):
        """Workers node0, node1... with a target each. Returns the targets' process."""
        targets = self.start_targets(count=count, traces=traces)
        for i, address in enumerate(targets.addresses):
            self.start_worker(f"node{i}", address, *args)
        return targets

    def restart(self, process):
        """Starts a daemon that has ended again, and returns the new process."""
        again = self.spawn(process.log.stem, *process.args, **process.options)
        if process is self.collector:
            self.collector = again
        self.workers.update({name: again for name, old in self.workers.items() if old is process})
        return again

    def site(self):
        return ["--collector", self.endpoint, *self.key("operator")]

    def operate(self, command, *args, code=0):
        return podprof.run(command, *self.site(), *args, code=code, binary=self.binary)

    def begin(self, command, *args):
        """Starts an operator's command with --json, without waiting for it."""
        arguments = [self.binary, command, *self.site(), "--json", *args]
        return self.spawn(f"{command}-{len(self.processes)}", *arguments, stdout=subprocess.PIPE)

    def capture(self, *args, duration="50ms", code=0):
        return self.begin("capture", "--duration", duration, *args).receipt(code)

    def hosts(self):
        listed = json.loads(self.operate("hosts", "--json").stdout)["hosts"]
        return {host["name"]: host for host in listed}

    def wait_for_hosts(self, count):
        def connected():
            return sum(host["connected"] for host in self.hosts().values()) >= count

        podprof.wait_for(connected, f"{count} hosts")

    def run_dir(self, run):
        return self.logdir / "plugins/profile" / run

    def manifest(self, run):
        path = self.run_dir(run) / "podprof/manifest.json"
        return json.loads(path.read_text()) if path.exists() else None

    def wait_for_state(self, run, state):
        podprof.wait_for(lambda: (self.manifest(run) or {}).get("state") == state, f"{run} {state}")
        return self.manifest(run)

    def spooled(self, name="*"):
        """The traces that are in the spools, each as the path of its entry."""
        found = []
        for spool in (self.directory / "spool").glob(f"*/{name}"):
            entries = (spool / item / "entry.json" for item in os.listdir(spool))
            found += [entry for entry in entries if entry.exists()]
        return found


def by_name(receipt):
    """The trace records of a receipt or a manifest."""
    return {trace["name"]: trace for trace in receipt["traces"]}


def statuses(receipt):
    return {trace["name"]: trace["status"] for trace in receipt["traces"]}


def padded_trace(path, size, source=TRACES[0]):
    """A good trace, made larger and unique by an unknown field of random bytes."""
    path.write_bytes(source.read_bytes() + field(1000, os.urandom(size)))
    return path
