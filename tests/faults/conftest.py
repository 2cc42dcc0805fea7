"""Hosts in network namespaces, on a bridge in the private namespace that `run` made."""

import os
import subprocess

import podprof
import pytest
from pod import Pod, padded_trace

BRIDGE = "pod0"
SUBNET = "10.77.0"
HOSTS = 4
TRACE_PADDING = 1_000_000


def shell(script, *prefix):
    subprocess.run([*map(str, prefix), "sh", "-ec", script], check=True)


class Machine:
    def __init__(self, index):
        self.name = f"node{index}"
        self.holder = subprocess.Popen(["unshare", "--net", "sleep", "infinity"])
        own, its = "/proc/self/ns/net", f"/proc/{self.holder.pid}/ns/net"
        podprof.wait_for(lambda: os.readlink(own) != os.readlink(its), "a namespace")
        self.enter = ["nsenter", f"--net={its}"]
        shell(f"""ip link add {self.name} type veth peer name eth0 netns {self.holder.pid}
                  ip link set {self.name} master {BRIDGE} up""")
        self.inside(f"""ip link set lo up
                        ip address add {SUBNET}.{index + 10}/24 dev eth0
                        ip link set eth0 up""")

    def inside(self, script):
        shell(script, *self.enter)

    def lose(self, percent):
        """Drops this share of the packets in each direction, with no word to either end."""
        chance = f"numgen random mod 100 < {percent}" if percent < 100 else ""
        table = f"bridge {self.name}"
        rules = f"""table {table}
            delete table {table}
            table {table} {{
                chain from {{
                    type filter hook prerouting priority 0
                    iifname {self.name} ether type ip {chance} drop
                }}
                chain towards {{
                    type filter hook output priority 0
                    oifname {self.name} ether type ip {chance} drop
                }}
            }}"""
        rules = rules if percent else "\n".join(rules.splitlines()[:2])
        subprocess.run(["nft", "-f", "-"], input=rules + "\n", text=True, check=True)


@pytest.fixture(scope="session")
def machines():
    links = subprocess.check_output(["ip", "-oneline", "link", "show", "up"], text=True)
    assert not links, "run these tests with `./dev test faults`, which isolates them"
    shell(f"""ip link set lo up
              ip link add {BRIDGE} address 02:00:00:00:00:01 type bridge
              ip address add {SUBNET}.1/24 dev {BRIDGE}
              ip link set {BRIDGE} up""")
    return [Machine(i) for i in range(HOSTS)]


class NetworkPod(Pod):
    """Each host has a machine, and a trace of its own that takes a while to upload."""

    def __init__(self, directory, machines):
        super().__init__(directory, keys=True, address=f"{SUBNET}.1")
        self.machines = {machine.name: machine for machine in machines}
        self.traces, self.targets = {}, {}

    def start_collector(self, *args):
        return super().start_collector("--host-timeout", "1500ms", *args)

    def start_host(self, name, *args, target=()):
        enter = self.machines[name].enter
        trace = padded_trace(self.directory / f"{name}.trace", TRACE_PADDING)
        self.traces[name] = trace.read_bytes()
        self.targets[name] = self.start_targets(*target, traces=[trace], prefix=enter)
        return self.start_worker(name, self.targets[name].addresses, *args, prefix=enter)

    def start_hosts(self, count):
        for name in list(self.machines)[:count]:
            self.start_host(name)

    def stored(self, run):
        """The hosts whose traces have their final names. Each must be intact."""
        files = {p.name.removesuffix(".xplane.pb"): p for p in self.run_dir(run).glob("*.pb")}
        for name, path in files.items():
            assert path.read_bytes() == self.traces[name], f"{path} is corrupt"
        return set(files)


@pytest.fixture
def pod(tmp_path, machines):
    with NetworkPod(tmp_path, machines) as pod:
        yield pod
    shell("nft flush ruleset")


@pytest.fixture
def small_disk():
    def mount(path, size):
        path.mkdir(parents=True, exist_ok=True)
        options = f"size={size},remount" if os.path.ismount(path) else f"size={size}"
        subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", path], check=True)

    return mount
