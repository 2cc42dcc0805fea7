"""Runs the admitted pods in Docker, doing the little of a kubelet's work that they need."""

import base64
import json
import re

import pytest
from containers import Lab, docker, product_image
from pod import statuses
from podprof import wait_for


class RunningPod:
    def __init__(self, lab, plane, pod, node, alias=None, node_address=None):
        self.lab, self.plane, self.spec = lab, plane, pod["spec"]
        self.fields = {"spec.nodeName": node, "status.hostIP": node_address}
        for kind in ("labels", "annotations"):
            for key, value in pod["metadata"].get(kind, {}).items():
                self.fields[f"metadata.{kind}['{key}']"] = value
        host = self.spec.get("hostname", pod["metadata"]["name"])
        alias = alias or f"{host}.{self.spec.get('subdomain', 'pod')}"
        self.group = self.spec["securityContext"]["fsGroup"]
        self.volumes = {volume["name"]: lab.volume() for volume in self.spec["volumes"]}
        mounts = [f"--volume={volume}:/mnt/{name}" for name, volume in self.volumes.items()]
        self.sandbox = lab.run(
            *lab.on_network(node if self.spec.get("hostNetwork") else host),
            *[f"--network-alias={alias}", "--user=0", "--entrypoint=sleep", *mounts],
            *[product_image(), "infinity"],
        )
        for volume in self.spec["volumes"]:
            self.fill(volume)
        self.containers = {
            container["name"]: self.start(container)
            for container in self.spec.get("initContainers", []) + self.spec["containers"]
        }

    def fill(self, volume):
        path = f"/mnt/{volume['name']}"
        self.sandbox.sh(f"chgrp {self.group} {path}; chmod 2775 {path}")
        if secret := volume.get("secret"):
            for name, data in self.plane.get("secret", secret["secretName"])["data"].items():
                install = f"install -m {secret['defaultMode']:o} -g {self.group} /dev/stdin"
                self.sandbox.sh(f"{install} {path}/{name}", input=base64.b64decode(data).decode())

    def start(self, container):
        env = {}

        def expand(text):
            return re.sub(r"\$\((\w+)\)", lambda match: env[match[1]], text)

        for variable in container.get("env", []):
            field = variable.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath")
            env[variable["name"]] = self.fields[field] if field else expand(variable["value"])
        options = [f"--network=container:{self.sandbox.name}", f"--group-add={self.group}"]
        options += ["--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges"]
        options += [f"--env={name}={value}" for name, value in env.items()]
        for mount in container["volumeMounts"]:
            mode = "ro" if mount.get("readOnly") else "rw"
            options += [
                f"--volume={self.volumes[mount['name']]}:{mount['mountPath']}:{mode},nocopy"
            ]
        entrypoint, *words = container.get("command", ["podprof"]) + container.get("args", [])
        targets = {"podprof:latest": None, "podprof-example:latest": "example"}
        image = product_image(targets[container["image"]])
        return self.lab.run(*options, f"--entrypoint={entrypoint}", image, *map(expand, words))


@pytest.fixture
def lab():
    with Lab() as lab:
        yield lab


def start_collector(lab, plane, *extra_args):
    (pod,) = plane.pods("podprof-collector-", 1)
    pod["spec"]["containers"][0]["args"] += extra_args
    collector = RunningPod(lab, plane, pod, "machine-a", alias="podprof").containers["collector"]
    wait_for(lambda: "listening on" in docker("logs", collector.name).stderr, "the collector")
    return collector


def test_the_collector_answers_its_probes(lab, plane):
    collector = start_collector(lab, plane)
    (container,) = plane.pods("podprof-collector-", 1)[0]["spec"]["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    for kind in ("startupProbe", "readinessProbe", "livenessProbe"):
        probe = container[kind]["httpGet"]
        script = f"""exec 3<>/dev/tcp/podprof/{ports[probe["port"]]}
            printf 'GET {probe["path"]} HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3"""
        assert " 200 OK" in collector.sh("bash", input=script).stdout


def test_sidecars_give_their_nodes_and_the_pod_that_never_came(lab, plane):
    collector = start_collector(lab, plane)
    for i, pod in enumerate(plane.pods("train-", 4)[:3]):
        RunningPod(lab, plane, pod, f"machine-{i}")
    receipt = collector.json("podprof capture --job train --expect 3 --duration 1s --json", code=3)
    assert [(t["name"], t["node"], t["status"]) for t in receipt["traces"]] == [
        *((f"train-{i}", f"machine-{i}", "stored") for i in range(3)),
        ("train-3", "", "missing"),
    ]
    verdict = collector.json(f"cat {receipt['directory']}/podprof/verdict.json")
    assert verdict["findings"][0]["traces"] == ["train-2"]


def test_pods_that_have_their_nodes_host_name_keep_names_of_their_own(lab, plane):
    collector = start_collector(lab, plane)
    for pod in plane.pods("train-", 4):
        pod["spec"]["hostNetwork"] = True
        RunningPod(lab, plane, pod, "machine-a")
    receipt = collector.json("podprof capture --job train --expect 4 --duration 1s --json")
    assert statuses(receipt) == {f"train-{i}": "stored" for i in range(4)}


def test_a_sidecar_finishes_its_upload_before_it_exits(lab, plane):
    collector = start_collector(lab, plane, "--upload-rate=500")
    pods = [RunningPod(lab, plane, pod, "machine-a") for pod in plane.pods("train-", 4)]
    collector.sh("podprof capture --expect 4 --duration 1s --run last >/dev/null 2>&1 &")
    run = "/data/plugins/profile/last/podprof"
    collector.wait_for(f"test -e {run}/verdict.json")
    assert "summarized" in statuses(collector.json(f"cat {run}/manifest.json")).values()
    docker("kill", *(pod.containers["train"].name for pod in pods))
    sidecars = [pod.containers["podprof"].name for pod in pods]
    docker("stop", "-t", pods[0].spec["terminationGracePeriodSeconds"], *sidecars)
    assert docker("wait", *sidecars).stdout.split() == ["0"] * 4
    assert set(statuses(collector.json(f"cat {run}/manifest.json")).values()) == {"stored"}


def test_the_daemonset_captures_the_port_on_its_node(lab, plane):
    collector = start_collector(lab, plane)
    nodes = ["machine-a", "machine-b"]
    for rank, pod in enumerate(plane.pods("podprof-worker-", 2)):
        training = lab.run(
            *[*lab.on_network(nodes[rank]), "--entrypoint=podprof-example"],
            *[product_image("example"), "0.0.0.0:9012", rank, nodes[0]],
        )
        network = json.loads(docker("inspect", training.name).stdout)[0]["NetworkSettings"]
        address = network["Networks"][lab.network]["IPAddress"]
        RunningPod(lab, plane, pod, nodes[rank], node_address=address)
    receipt = collector.json("podprof capture --job nodes --expect 2 --duration 1s --json")
    assert statuses(receipt) == dict.fromkeys(nodes, "stored")
