"""xprof-rs, the fastest other viewer, as a peer in the benchmarks."""

import contextlib
import pathlib
import socket
import subprocess
import tempfile
import urllib.parse
import urllib.request

from benchmark import CACHE
from jobs import python_of
from podprof import free_port, wait_for


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def serving(files):
    """Starts a new server with nothing cached, and yields a function that asks it for a tool."""
    with tempfile.TemporaryDirectory(dir=CACHE) as logdir:
        run = pathlib.Path(logdir, "plugins/profile/run")
        run.mkdir(parents=True)
        for file in files:
            (run / file.name).hardlink_to(file)
        port = free_port()
        program = pathlib.Path(python_of("xprof-rs")).with_name("xprof-rs")
        command = [program, "--logdir", logdir, "--port", str(port)]

        def ask(tag, **options):
            query = urllib.parse.urlencode({"run": "run", "tag": tag, **options})
            with urllib.request.urlopen(f"http://127.0.0.1:{port}/data?{query}") as answer:
                return answer.read()

        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, **quiet) as process:
            try:
                wait_for(lambda: is_listening(port), "xprof-rs")
                yield ask
            finally:
                process.kill()
