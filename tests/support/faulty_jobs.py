"""The jobs of $PODPROF_HANGS under `podprof run`. They know nothing of podprof, and FAULT plants a
hang or a slowdown in one rank. Run them under tests/frameworks/isolated.sh."""

import itertools
import os
import pathlib
import signal

import podprof
import pytest
from jobs import python_of
from wrapped import Site

FOLDER = pathlib.Path(os.environ.get("PODPROF_HANGS", "/nonexistent"))
needed = pytest.mark.skipif(not FOLDER.is_dir(), reason="PODPROF_HANGS names no folder")
_ports = itertools.count(21100)


def site_with_py_spy(directory):
    beside_py_spy = pathlib.Path(python_of("jax")).parent
    return Site(directory, PATH=f"{os.environ['PATH']}:{beside_py_spy}", GLOO_SOCKET_IFNAME="lo")


def start_ranks(site, framework, ranks, *options, **variables):
    variables |= {"WORLD_SIZE": ranks, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": next(_ports)}
    command = python_of(framework), FOLDER / f"hang_{framework}.py"
    return [site.start(options, *command, variables=variables | {"RANK": r}) for r in range(ranks)]


def start_torchrun(site, ranks, *options, **variables):
    launcher = ["-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={next(_ports)}"]
    command = python_of("torch"), *launcher, FOLDER / "hang_torch.py"
    return site.start(options, *command, variables=variables)


def planted_line(framework, fault):
    """FILE:LINE of the statement after the test for that fault."""
    path = FOLDER / (f"hang_{framework}.py" if fault == "collective" else "faults.py")
    lines = path.read_text().splitlines()
    test = next(i for i, line in enumerate(lines) if f'strikes("{fault}"' in line)
    return f"{path}:{test + (4 if fault == 'lock' else 2)}"


def check_incident(site, framework, fault):
    """The only incident so far names rank 2, and the planted line if there is one."""
    (incident,) = podprof.wait_for(site.incidents, f"an incident:\n{site.said()}", timeout=240)
    kind = "slowdown" if fault.startswith("slow") else "death" if fault == "kill" else "hang"
    where = "" if kind == "death" else planted_line(framework, fault)
    found = incident["kind"], incident["traces"], incident["where"]
    assert found == (kind, ["node_rank2"], where), incident["text"]
    site.wait_for_line(incident["text"])
    assert "podprof: warning" not in site.said()
    return incident


def end_with_children(wrappers):
    """A loader's child that hangs would outlive its rank."""

    def below(pid):
        tasks = pathlib.Path(f"/proc/{pid}/task").glob("*/children")
        return [int(child) for listed in tasks for child in listed.read_text().split()]

    for wrapper in wrappers:
        for job in below(wrapper.pid)[:1]:
            for child in below(job):
                os.kill(child, signal.SIGKILL)
        wrapper.kill()
