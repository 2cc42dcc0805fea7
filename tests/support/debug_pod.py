"""A pod whose workers listen for debug events."""

import json
import re
import socket

import podprof
from pod import Pod


class DebugPod(Pod):
    def __enter__(self):
        # A worker needs a target. This port is ours, and refuses connections.
        self.no_target = socket.socket()
        self.no_target.bind(("127.0.0.1", 0))
        self.target = f"127.0.0.1:{self.no_target.getsockname()[1]}"
        return self

    def __exit__(self, *failure):
        with self.no_target:
            super().__exit__(*failure)

    def listen(self, name, *args, port=0, target=None, **options):
        """Starts a worker, and returns the port of its listener."""
        listener = "--debug-listen", f"127.0.0.1:{port}"
        worker = self.start_worker(name, target or self.target, *listener, *args, **options)
        worker.wait_for_line("looking for the collector")
        return int(re.search(r"debug events on port (\d+)", worker.said())[1])

    def debug(self, action, *args, code=0):
        return podprof.run("debug", action, *self.site(), *args, code=code, binary=self.binary)

    def ask(self, action, *args, code=0):
        return json.loads(self.debug(action, "--json", *args, code=code).stdout)

    def events(self, *args):
        return self.ask("events", *args)["events"]

    def caught_up(self, count):
        """Waits until `count` hosts have nothing left to send, and returns them by name."""

        def ready():
            hosts = self.ask("wait", "--expect", count)["hosts"]
            hosts = {host["host"]: host for host in hosts if host["state"] == "ready"}
            return hosts if len(hosts) >= count else None

        return podprof.wait_for(ready, "the workers to catch up")
