"""A stand-in for a PyTorch process that polls Kineto's daemon. Arguments: TRACE [BEHAVIOUR].

It exits with 9 where the real one would abort. A `launcher` only polls, and starts the rest of
its arguments as a command for each of $LOCAL_RANKS.
"""

import os
import pathlib
import select
import socket
import struct
import subprocess
import sys
import time
import uuid

POLL_S = 0.2
FREE, BUSY = 3, 1


def ancestors():
    pids = [os.getpid()]
    while len(pids) < 5 and pids[-1] > 1:
        stat = pathlib.Path(f"/proc/{pids[-1]}/stat").read_text()
        pids.append(int(stat.rpartition(")")[2].split()[1]))
    return pids


class Client:
    def __init__(self):
        self.directory = os.environ["KINETO_IPC_SOCKET_DIR"]
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(f"{self.directory}/dynoconfigclient{uuid.uuid4()}")
        self.socket.settimeout(0.09)
        self.pids = ancestors()
        self.has_reached_daemon = False
        self.polls_read_late = 0

    def poll(self, flags):
        """The order's settings, which may be none."""
        if os.getppid() != self.pids[1]:
            sys.exit()
        time.sleep(POLL_S)
        was_waiting = select.select([self.socket], [], [], 0)[0]
        job = int(os.environ.get("SLURM_JOB_ID", 0))
        payload = struct.pack(f"iiq{len(self.pids)}i", flags, len(self.pids), job, *self.pids)
        try:
            message = struct.pack("Q32s", len(payload), b"req") + payload
            self.socket.sendto(message, f"{self.directory}/dynolog")
            # As the real one does when only its last retry gets through.
            if not self.has_reached_daemon:
                self.has_reached_daemon = True
                return {}
            reply, sender = self.socket.recvfrom(65536)
        except OSError:
            return {}
        if not sender.startswith(self.directory + "/"):
            os._exit(9)
        order = dict(line.split("=", 1) for line in reply[40:].decode().splitlines())
        self.polls_read_late += bool(was_waiting)
        assert not order or self.polls_read_late < 5, "every reply is read a poll late"
        return order


def follow(client, order, trace, behaviour):
    print(*sorted(order), file=sys.stderr, flush=True)
    path = pathlib.Path(order["ACTIVITIES_LOG_FILE"].replace(".json", f"_{os.getpid()}.json"))
    unfinished = path.with_suffix(".json.tmp")
    if behaviour != "cannot-write":
        unfinished.touch()
    if behaviour in ("cannot-write", "too-late"):
        return
    end_ms = int(order["PROFILE_START_TIME"]) + int(order["ACTIVITIES_DURATION_MSECS"])
    client.poll(BUSY)
    while time.time() * 1000 < end_ms:
        client.poll(BUSY)
    if behaviour == "dies-writing":
        unfinished.write_bytes(trace.read_bytes()[:500_000])
    if behaviour.startswith("dies"):
        sys.exit()
    if behaviour == "links":
        path.symlink_to(trace)
    elif behaviour != "own-profiler":
        unfinished.write_bytes(trace.read_bytes())
        unfinished.rename(path)


def main(trace, behaviour="works", *command):
    client = Client()
    for rank in os.environ.pop("LOCAL_RANKS", "").split():
        own = {"RANK": str(int(rank) + 4), "LOCAL_RANK": rank}
        subprocess.Popen([word.replace("{}", rank) for word in command], env=os.environ | own)
    if behaviour == "has-loader":
        subprocess.Popen([sys.executable, __file__, trace])
    while True:
        if order := client.poll(BUSY if behaviour == "busy" else FREE):
            follow(client, order, pathlib.Path(trace), behaviour)


main(*sys.argv[1:])
