"""podprof-slurm-run, as a user with no help from the site."""

import json

import kineto
from podprof import ROOT
from slurm_jobs import NODES, assert_whole, training


def start(cluster, options="", command=None, sbatch=""):
    job = cluster.submit(f"exec podprof-slurm-run {options} -- {command or training()}", sbatch)
    job.wait_for_line("training")
    return job


def operate(job, script, **options):
    return job.cluster.sh(f". podprof-{job.id}/{job.id}.env; {script}", **options)


def result(job, run, name):
    path = f"~trainee/podprof-{job.id}/plugins/profile/{run}/podprof/{name}.json"
    return job.cluster.head.json(f"cat {path}")


def finish(job, code=0):
    job.cluster.sh("touch finish")
    assert job.exit_code() == code, job.output()


def assert_clean(job):
    for node in job.cluster.nodes:
        assert node.sh("pgrep -au trainee -f podprof", code=None).stdout == ""
        assert node.sh("find /var/tmp -user trainee").stdout == ""
    left = job.cluster.sh(f"ls -A podprof-{job.id}").stdout.split()
    assert left == [f"{job.id}.log", "plugins"]


def test_captures_after_a_delay_and_keeps_the_exit_code(cluster):
    job = start(cluster, "--after 1s --duration=1s --run first", training(code=7))
    job.wait_for_line("The run is complete")
    finish(job, code=7)
    assert_whole(result(job, "first", "manifest"))
    assert result(job, "first", "verdict")["findings"][0]["traces"] == ["node2"]
    assert_clean(job)


def test_a_heterogeneous_job_has_a_worker_on_every_component(cluster):
    command = training().replace("srun", "srun --het-group=0,1", 1)
    script = f"exec podprof-slurm-run --after 1s --duration=1s --run all -- {command}"
    job = cluster.submit(script, components="--nodes=1 : --nodes=2")
    job.wait_for_line("The run is complete")
    finish(job)
    assert_whole(result(job, "all", "manifest"))
    assert_clean(job)


def test_captures_a_port_range_on_request_with_the_jobs_keys(cluster):
    command = training(port="9000 + SLURM_LOCALID")
    job = start(cluster, "--target gpu=localhost:9000-9001", command, "--ntasks-per-node=2")
    operate(job, "podprof capture --expect 3 --duration 1s --run asked")
    names = [f"{node}_gpu{i}" for node in NODES for i in range(2)]
    assert_whole(result(job, "asked", "manifest"), names)
    operate(job, "unset PODPROF_KEY; podprof hosts", code=1)
    finish(job)
    assert_clean(job)


def test_pytorch_gets_its_variables_and_every_rank_is_captured(cluster):
    rank = kineto.train(1, lambda ranks, _: ranks[0].op("aten::mm", 2000))[0]
    cluster.sh("cat >trace.json", input=json.dumps(rank.document()))
    cluster.sh("cat >client.py", input=(ROOT / "tests/support/kineto_client.py").read_text())
    command = """srun bash -c '
        test $KINETO_USE_DAEMON = 1 && grep -q INTERVAL $KINETO_CONFIG || exit 1
        python3 client.py trace.json &
        echo training
        until test -e finish; do sleep 0.1; done
        kill $!'"""
    job = start(cluster, "--target kineto:/tmp/podprof-$SLURM_JOB_ID", command)
    operate(job, "podprof capture --expect 3 --duration 500ms --run torch")
    assert_whole(result(job, "torch", "manifest"), [f"{n}_rank{i}" for i, n in enumerate(NODES)])
    finish(job)


def test_names_a_node_whose_worker_never_came(cluster):
    cluster.nodes[2].sh("chmod 755 /var/tmp")
    try:
        job = start(cluster)
        said = operate(job, "podprof capture --expect 2 --duration 500ms", code=3).stderr
        assert "node3" in said
        finish(job)
        assert "cannot make a spool on node3" in job.output()
    finally:
        cluster.nodes[2].sh("chmod 1777 /var/tmp")


def test_outlives_the_signals_that_ask_a_job_to_checkpoint(cluster):
    job = start(cluster)
    operate(job, "podprof capture --expect 3 --duration 200ms")
    for whom in ("", "--full", "--batch"):
        cluster.sh(f"scancel {whom} --signal USR1 {job.id}")
    job.wait_for_line("checkpoint")
    operate(job, "podprof capture --duration 200ms --run after")
    assert_whole(result(job, "after", "manifest"))
    finish(job)


def hold_an_upload(job):
    """Freezes node3's worker in mid-window, so that the run cannot end until it is thawed."""
    operate(job, "podprof capture --expect 3 --run held >/dev/null 2>&1 &")
    node = job.cluster.nodes[2]
    node.wait_for("find /var/tmp -name '.capture-*' | grep -q .")
    worker = node.sh("pgrep -xo podprof").stdout.strip()
    node.sh(f"kill -STOP {worker}")
    operate(
        job, "until test -e podprof-$PODPROF_JOB/plugins/profile/held/node2.xplane.pb; do :; done"
    )
    return lambda: node.sh(f"kill -CONT {worker}")


def test_waits_for_uploads(cluster):
    job = start(cluster)
    thaw = hold_an_upload(job)
    cluster.sh("touch finish")
    cluster.nodes[0].wait_for("! pgrep -x podprof-example")
    assert job.field("JobState") == "RUNNING"
    thaw()
    assert job.exit_code() == 0
    assert_whole(result(job, "held", "manifest"))


def test_gives_up_on_uploads_at_the_deadline(cluster):
    job = start(cluster, "--deadline 1s")
    thaw = hold_an_upload(job)
    cluster.sh("touch finish")
    job.wait_for_line("uploads did not end in 1 s")
    thaw()
    assert job.exit_code() == 0


def test_cleans_up_when_the_job_is_cancelled(cluster):
    job = start(cluster, "--after 1h")
    operate(job, "podprof capture --expect 3 --duration 200ms")
    cluster.sh(f"scancel {job.id}")
    job.exit_code()
    cluster.wait_until_idle()
    assert_clean(job)


def test_a_short_command_gets_its_input_and_arguments_untouched(cluster):
    command = """sh -c 'cat; echo "[$0]"; exit 4' 'a  $b*'"""
    job = cluster.submit(f"echo fed | podprof-slurm-run --after 1h {command}")
    assert job.exit_code() == 4
    assert "fed\n[a  $b*]\n" in job.output()
    assert "ended before the capture" in job.output()
    assert_clean(job)


def test_the_command_runs_whatever_happens_to_the_profiler(cluster):
    for options, complaint in [
        ("--logdir /etc/logs", "runs without a profiler"),
        ("--target nonsense", "'nonsense' is not a target"),
    ]:
        job = cluster.submit(f"podprof-slurm-run {options} srun sh -c 'sleep 1; exit 5'")
        assert job.exit_code() == 5
        assert complaint in job.output()


def test_bad_usage_is_refused(cluster):
    for arguments, complaint in [
        ("true", "inside a job"),
        ("--after soon true", "like 90s"),
        ("--duration 1s true", "needs --after"),
        ("--logdir", "needs a value"),
        ("", "name the command"),
    ]:
        assert complaint in cluster.sh(f"podprof-slurm-run {arguments}", code=2).stderr


def test_a_warning_of_the_time_limit_ends_the_command_and_not_the_uploads(cluster):
    job = start(cluster)
    thaw = hold_an_upload(job)
    cluster.sh(f"scancel --batch --signal TERM {job.id}")
    cluster.nodes[0].wait_for("! pgrep -x podprof-example")
    thaw()
    assert job.exit_code() != 0
    assert_whole(result(job, "held", "manifest"))
    assert_clean(job)
