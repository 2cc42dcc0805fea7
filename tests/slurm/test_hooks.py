"""The prolog and epilog, set up as docs/slurm.md tells a site to."""

import pytest
from slurm_jobs import assert_whole, training

SETTINGS = "PODPROF_COLLECTOR=head:7420\nPODPROF_TARGET=localhost:9012\n"
CAPTURE = "podprof capture --key /etc/podprof/keys --duration 1s --json"


@pytest.fixture(scope="module", autouse=True)
def site(shared_cluster):
    head = shared_cluster.head
    head.sh("podprof keys /etc/podprof/keys; systemctl enable --now podprof-collector")
    key = head.sh("cat /etc/podprof/keys/worker.key").stdout
    for node in shared_cluster.nodes:
        node.sh("install -D -m 600 /dev/stdin /etc/podprof/keys/worker.key", input=key)
        node.write("/etc/podprof/podprof.env", SETTINGS)
    shared_cluster.configure(hooks=True)
    yield
    shared_cluster.configure(hooks=False)


def test_any_running_job_can_be_captured(cluster):
    plain = cluster.submit(training())
    plain.wait_for_line("training")
    receipt = cluster.head.json(f"{CAPTURE} --job {plain.id} --expect 3")
    assert_whole(receipt)
    verdict = cluster.head.json(f"cat {receipt['directory']}/podprof/verdict.json")
    assert verdict["findings"][0]["traces"] == ["node2"]
    for node in cluster.nodes:
        assert node.sh("ps -C podprof -o user=").stdout.split() == ["podprof"]
    cluster.sh("touch finish")
    assert plain.exit_code() == 0
    for node in cluster.nodes:
        node.wait_for("! pgrep -x podprof && test -z $(ls /run/podprof)")


def test_the_components_of_a_heterogeneous_job_are_one_job(cluster):
    command = training().replace("srun", "srun --het-group=0,1", 1)
    job = cluster.submit(command, components="--nodes=1 : --nodes=2")
    job.wait_for_line("training")
    assert_whole(cluster.head.json(f"{CAPTURE} --job {job.id} --expect 3"))


def test_jobs_that_share_nodes_name_their_ports_in_the_comment(cluster):
    one = cluster.submit(training())
    alone = "srun podprof-example 127.0.0.1:9500 1 node1"
    other = cluster.submit(alone, "--comment 'it'\\''s $(id),podprof=9500'")
    for job, port in [(one, 9012), (other, 9500)]:
        receipt = cluster.head.json(f"{CAPTURE} --job {job.id} --expect 3")
        assert_whole(receipt)
        assert {trace["target"] for trace in receipt["traces"]} == {f"localhost:{port}"}


def test_a_broken_node_is_named_and_neither_drained_nor_fails_the_job(cluster):
    key = "/etc/podprof/keys/worker.key"
    cluster.nodes[2].sh(f"mv {key} {key}.away")
    try:
        job = cluster.submit(training())
        job.wait_for_line("training")
        receipt = cluster.head.json(f"{CAPTURE} --job {job.id} --expect 2", code=3)
        assert [t["name"] for t in receipt["traces"] if t["status"] == "missing"] == ["node3"]
        cluster.sh("touch finish")
        assert job.exit_code() == 0
    finally:
        cluster.nodes[2].sh(f"mv {key}.away {key}")


@pytest.mark.parametrize("systemctl", ["exit 1", "exec sleep 1000"])
def test_a_systemd_that_fails_or_hangs_harms_no_job(cluster, systemctl):
    node = cluster.nodes[1]
    node.sh("install /dev/stdin /usr/local/bin/systemctl", input=f"#!/bin/sh\n{systemctl}\n")
    try:
        job = cluster.submit("srun true")
        assert job.exit_code() == 0
        cluster.wait_until_idle()
        node.wait_for(f"journalctl -t podprof-slurm-hook | grep -q 'job {job.id}, epilog'")
    finally:
        node.sh("rm /usr/local/bin/systemctl")
