"""Running the program under test, which $PODPROF names."""

import json
import os
import pathlib
import socket
import subprocess
import tarfile
import time

ROOT = pathlib.Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/fixtures"
RECORDED = FIXTURES / "recorded"
BINARY = pathlib.Path(os.environ.get("PODPROF", ROOT / "build/podprof"))


def run(*args, code=0, text=True, timeout=120, binary=BINARY, **options):
    """Runs podprof to its end and checks the exit code."""
    done = subprocess.run(
        [binary, *map(str, args)], capture_output=True, text=text, timeout=timeout, **options
    )
    assert done.returncode == code, f"exit code {done.returncode}:\n{done.stderr}"
    return done


def tool(name, *args, code=0):
    return json.loads(run("tool", name, *args, code=code).stdout)


def unpack_case(name, directory):
    """The folder, made in `directory`, that has the traces of one of fixtures/cases."""
    with tarfile.open(FIXTURES / "cases" / name / "traces.tar.xz") as archive:
        archive.extractall(directory / name)
    return directory / name


def free_port():
    """A port on which nothing listens, and that the kernel gives to nobody else until we exit.

    It stays bound here. A server can still listen on it, since both ask for SO_REUSEADDR."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port = holder.getsockname()[1]
    holder.detach()
    return port


def wait_for(condition, what, timeout=60):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return value


def venv_python(name):
    """The interpreter that has tests/requirements/NAME.txt."""
    return subprocess.check_output([ROOT / "dev", "venv", name], text=True).strip()


def merge(out, *args, code=0):
    """Merges into `out`, and returns the JSON results by name."""
    run("merge", *args, "--out", out, code=code)
    return {path.stem: json.loads(path.read_text()) for path in out.glob("*.json")}
