"""The units under a real systemd, set up as docs/install.md says."""

import pytest
from containers import Lab
from pod import statuses

CAPTURE = "podprof capture --key /etc/podprof/keys --expect 1 --duration 500ms --json"


@pytest.fixture(scope="module")
def machines():
    with Lab() as lab:
        image = lab.machine_image("systemd")
        head, node = lab.boot(image, "head"), lab.boot(image, "node1")
        for machine in (head, node):
            machine.sh("install -D -m 644 -t /etc/podprof /usr/share/podprof/podprof.env")
        head.sh("podprof keys /etc/podprof/keys; systemctl enable --now podprof-collector")
        key = head.sh("cat /etc/podprof/keys/worker.key").stdout
        node.sh("install -D -m 600 /dev/stdin /etc/podprof/keys/worker.key", input=key)
        node.sh("systemctl enable --now podprof-worker")
        node.sh("podprof-example 127.0.0.1:9012 0 node1 >/dev/null 2>&1 &", user="nobody")
        yield head, node


def test_the_units_are_well_formed(machines):
    units = "podprof-collector.service podprof-worker.service podprof-worker@1.service"
    assert machines[0].sh(f"systemd-analyze verify --man=no {units}").stderr == ""


def test_both_daemons_capture_without_privileges(machines):
    assert statuses(machines[0].json(CAPTURE)) == {"node1": "stored"}
    for machine in machines:
        status = machine.sh("p=/proc/$(pgrep -xo podprof); stat -c %U $p; cat $p/status").stdout
        assert status.startswith("podprof\n")
        assert "CapBnd:\t0000000000000000" in status and "NoNewPrivs:\t1" in status


def test_other_users_can_read_neither_runs_nor_spools(machines):
    head, node = machines
    head.json(f"{CAPTURE} --raw none")
    for machine in machines:
        files = machine.sh("find /var/lib/podprof* -name '*.summary'").stdout.split()
        assert files and not machine.succeeds(f"test -r {files[0]}", user="nobody")


def test_daemons_come_back_after_a_crash(machines):
    for machine, unit in zip(machines, ["podprof-collector", "podprof-worker"], strict=True):
        machine.sh(f"kill -KILL $(systemctl show -P MainPID {unit})")
        machine.wait_for(f"test $(systemctl show -P NRestarts {unit}) = 1")
    assert machines[0].json(CAPTURE)["state"] == "complete"


def test_removing_the_package_stops_them_and_keeps_the_runs(machines):
    machines[0].json(CAPTURE)
    for machine in machines:
        machine.sh("dpkg --remove podprof")
        assert not machine.succeeds("pgrep -x podprof")
    machines[0].sh("ls /var/lib/podprof/plugins/profile/*/node1.xplane.pb")
