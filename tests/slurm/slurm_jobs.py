"""What the jobs run, and what their captures must hold."""

NODES = ["node1", "node2", "node3"]


def training(code=0, port="9012"):
    """A command that trains, with rank 1 slow, until there is a file named `finish`."""
    return f"""srun bash -c '
        trap "echo checkpoint" USR1
        trap "exit 9" TERM
        (trap "" USR1; exec podprof-example 127.0.0.1:$(({port})) $SLURM_PROCID node1 1) &
        echo training
        until test -e finish; do sleep 0.1; done
        kill $!
        exit {code}'"""


def assert_whole(receipt, names=NODES):
    assert receipt["state"] == "complete"
    assert [(t["name"], t["status"]) for t in receipt["traces"]] == [(n, "stored") for n in names]
