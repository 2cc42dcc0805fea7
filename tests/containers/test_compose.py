"""The image, and the Compose example as docs/containers.md runs it."""

import json
import os
import subprocess

import pytest
from containers import Container, call, docker, product_image, unique
from pod import statuses
from podprof import ROOT

NODES = [f"node{i}" for i in range(1, 5)]


class Compose:
    def __init__(self):
        plugin = docker("compose", "version", code=None).returncode == 0
        self.command = ["docker", "compose"] if plugin else ["docker-compose"]
        self.command += ["-p", unique("compose"), "-f", ROOT / "deploy/container/compose.yaml"]
        self.env = os.environ | {
            "BASE": os.environ["PODPROF_BASE_IMAGE"],
            "PODPROF_IMAGE": product_image("example"),
        }

    def __call__(self, *args, **options):
        return call(*self.command, *args, env=self.env, **options)

    def container(self, service):
        return Container(self("ps", "-q", service).stdout.strip())


@pytest.fixture(scope="module")
def compose():
    compose = Compose()
    try:
        compose("up", "--build", "--detach")
        yield compose
    finally:
        compose("down", "--volumes")


def test_the_image_runs_the_demo_as_non_root_on_a_read_only_root():
    confined = ["run", "--rm", "--read-only", "--cap-drop=ALL", "--network=none", "--tmpfs=/tmp"]
    assert "node03" in docker(*confined, product_image(), "demo", "--out=/tmp/demo").stdout
    look = "id -u; command -v gcc cmake podprof-example podprof"
    found = docker(*confined, "--entrypoint=bash", product_image(), "-c", look).stdout
    assert found.split() == ["65532", "/usr/bin/podprof"]


def test_captures_four_containers_and_finds_the_slow_one(compose):
    collector = compose.container("collector")
    receipt = collector.json("podprof capture --expect 4 --json")
    assert statuses(receipt) == dict.fromkeys(NODES, "stored")
    verdict = collector.json(f"cat {receipt['directory']}/podprof/verdict.json")
    assert verdict["findings"][0]["traces"] == ["node3"]


def test_keys_are_on_and_a_host_cannot_operate(compose):
    host = compose.container("node1")
    assert host.sh("ls /keys").stdout.split() == ["worker.key"]
    assert "key" in host.sh("unset PODPROF_KEY; podprof hosts", code=1).stderr
    assert "operator" in host.sh("podprof hosts --key /keys/worker.key", code=1).stderr


def test_a_container_killed_in_mid_capture_is_named(compose):
    collector, victim = compose.container("collector"), compose.container("node2")
    capture = "podprof capture --expect 4 --duration 6s --json".split()
    command = ["docker", "exec", collector.name, *capture]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        victim.wait_for("find /spool/example/node2 -name '.capture-*' | grep -q .")
        docker("kill", victim.name)
        output, said = run.communicate(timeout=120)
    assert run.returncode == 3, said
    receipt = json.loads(output)
    assert receipt["state"] == "partial"
    assert statuses(receipt) == dict.fromkeys(NODES, "stored") | {"node2": "missing"}
    assert "warning: node2" in said

    compose("up", "--detach")
    assert collector.json("podprof capture --expect 4 --duration 1s --json")["state"] == "complete"
