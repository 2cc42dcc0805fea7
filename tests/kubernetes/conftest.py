"""A control plane on loopback, with the manifests applied to a restricted namespace."""

import contextlib
import json
import secrets
import shutil
import subprocess

import podprof
import pytest
from containers import call

NODES = {"machine-a": "enabled", "machine-b": "enabled", "machine-c": "no"}


class ControlPlane:
    def __init__(self, directory, stack):
        self.directory, self.stack = directory, stack
        self.config = directory / "kubeconfig"
        store, peer = (f"http://127.0.0.1:{podprof.free_port()}" for _ in range(2))
        port, token, key = podprof.free_port(), secrets.token_hex(), directory / "accounts.key"
        (directory / "tokens").write_text(f"{token},admin,1,system:masters\n")
        call("openssl", "genrsa", "-out", key, "2048")
        self.start(
            "etcd",
            f"--listen-client-urls={store}",
            f"--advertise-client-urls={store}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )
        self.start(
            "kube-apiserver",
            f"--etcd-servers={store}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={port}",
            "--cert-dir=.",
            "--token-auth-file=tokens",
            "--service-account-issuer=test",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
        )
        server = [f"--server=https://127.0.0.1:{port}", "--insecure-skip-tls-verify"]
        self.kubectl("config", "set-cluster", "test", *server)
        self.kubectl("config", "set-credentials", "admin", f"--token={token}")
        self.kubectl("config", "set-context", "test", "--cluster=test", "--user=admin")
        self.kubectl("config", "use-context", "test")
        podprof.wait_for(
            lambda: self.kubectl("get", "--raw=/readyz", code=None).stdout == "ok",
            f"the API server; its log is in {directory}",
        )
        self.start(
            "kube-controller-manager",
            f"--kubeconfig={self.config}",
            "--secure-port=0",
            "--leader-elect=false",
            "--controllers=deployment,replicaset,job,daemonset,serviceaccount",
        )

    def start(self, *command):
        with (self.directory / f"{command[0]}.log").open("w") as log:
            process = subprocess.Popen(command, cwd=self.directory, stdout=log, stderr=log)
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)

    def kubectl(self, *args, **options):
        cache = f"--cache-dir={self.directory}/cache"
        return call("kubectl", f"--kubeconfig={self.config}", cache, *args, **options)

    def get(self, *args):
        return json.loads(self.kubectl("get", "-o=json", *args).stdout)

    def pods(self, prefix, count):
        """The pods that the controllers have made, and admission has let in."""

        def made():
            found = [
                p for p in self.get("pods")["items"] if p["metadata"]["name"].startswith(prefix)
            ]
            return len(found) == count and sorted(found, key=lambda pod: pod["metadata"]["name"])

        return podprof.wait_for(made, f"{count} pods named {prefix}")


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    directory = tmp_path_factory.mktemp("plane")
    with contextlib.ExitStack() as stack:
        plane = ControlPlane(directory, stack)
        levels = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
        plane.kubectl("create", "namespace", "training")
        plane.kubectl("label", "namespace", "training", *levels)
        plane.kubectl("config", "set-context", "--current", "--namespace=training")
        for name, label in NODES.items():
            metadata = {"name": name, "labels": {"podprof": label}}
            node = {"apiVersion": "v1", "kind": "Node", "metadata": metadata}
            plane.kubectl("create", "-f", "-", input=json.dumps(node))
        manifests = shutil.copytree(
            podprof.ROOT / "deploy/kubernetes",
            directory / "manifests",
            ignore=shutil.ignore_patterns("keys"),
        )
        podprof.run("keys", manifests / "collector/keys")
        for part in sorted(manifests.iterdir()):
            plane.kubectl("apply", "--validate=strict", "--warnings-as-errors", "-k", part)
        yield plane
