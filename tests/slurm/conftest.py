"""A controller and three nodes, each under systemd, that share only the user's home."""

import pathlib
import re

import pytest
from containers import Lab
from podprof import venv_python, wait_for
from slurm_jobs import NODES

USER = "trainee"
ALL_NODES = f"--nodes={len(NODES)}"


class Cluster:
    def __init__(self, lab):
        image = lab.machine_image("slurm", "slurmctld slurmd slurm-client munge python3")
        home = f"--volume={lab.volume()}:/home"
        jax = f"--volume={pathlib.Path(venv_python('jax')).parents[1]}:/opt/jax:ro"
        self.machines = {host: lab.boot(image, host, home, jax) for host in ["head", *NODES]}
        self.head = self.machines["head"]
        self.nodes = [self.machines[name] for name in NODES]
        for machine in self.machines.values():
            machine.sh(f"useradd --create-home --uid 2000 {USER}")
        self.configure(hooks=False)

    def configure(self, hooks):
        text = pathlib.Path(__file__).with_name("slurm.conf").read_text()
        for machine in self.machines.values():
            machine.write("/etc/slurm/slurm.conf", text if hooks else text.split("Prolog=")[0])
            machine.sh(f"systemctl restart {'slurmctld' if machine is self.head else 'slurmd'}")
        self.wait_until_idle()

    def wait_until_idle(self):
        self.head.wait_for(f"test $(sinfo -h -N -o %T | grep -cx idle) = {len(NODES)}")

    def sh(self, script, **options):
        """As the user, on the login node."""
        return self.head.sh(f"cd; {script}", user=USER, **options)

    def submit(self, script, options="", components=ALL_NODES):
        submit = f"sbatch --parsable {components} {options}"
        return Job(self, self.sh(submit, input=f"#!/bin/bash\n{script}\n").stdout.strip())


class Job:
    def __init__(self, cluster, number):
        self.cluster, self.id = cluster, number

    def output(self):
        return self.cluster.sh(f"cat slurm-{self.id}.out", code=None).stdout

    def field(self, name):
        return re.search(
            rf"\b{name}=(\S+)", self.cluster.sh(f"scontrol show job {self.id}").stdout
        )[1]

    def wait_for_line(self, text):
        def printed():
            going = self.field("JobState") in ("PENDING", "RUNNING")
            output = self.output()
            assert going or text in output, f"ended without {text!r}:\n{output}"
            return text in output

        wait_for(printed, repr(text), timeout=120)

    def exit_code(self):
        going = ("PENDING", "RUNNING", "COMPLETING")
        wait_for(lambda: self.field("JobState") not in going, "the job's end", timeout=120)
        return int(self.field("ExitCode").split(":")[0])


@pytest.fixture(scope="session")
def shared_cluster():
    with Lab() as lab:
        yield Cluster(lab)


@pytest.fixture
def cluster(shared_cluster):
    yield shared_cluster
    shared_cluster.sh(f"scancel --user {USER}; rm -f finish")
    shared_cluster.wait_until_idle()
