"""A slow disk, a slow /proc and a slow name server."""

import os
import pathlib
import socket
import struct
import subprocess
import threading

import podprof

LIBRARY = pathlib.Path(podprof.BINARY).parent / "libstall.so"
NAME_SERVER = "127.0.0.53"
RECORD_TYPES = {socket.AF_INET: 1, socket.AF_INET6: 28}


def stalling(sync_s=0, proc_s=0):
    """A prefix for a command whose syncs, and walks through /proc, take that much longer."""
    assert LIBRARY.exists(), "build the target `stall`"
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    delays = [f"STALL_SYNC_MS={round(sync_s * 1000)}", f"STALL_PROC_MS={round(proc_s * 1000)}"]
    return ["env", f"LD_PRELOAD={LIBRARY}", f"ASAN_OPTIONS={sanitizer}", *delays]


class NameServer:
    """Within its `with` it is the system's name server, so it needs private network and mount
    namespaces. `names` maps a name to its addresses. It and `delay_s` may change at any time."""

    def __init__(self, directory, names, delay_s=0):
        self.names, self.delay_s, self.asked = names, delay_s, []
        self.settings = pathlib.Path(directory) / "resolv.conf"

    def __enter__(self):
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind((NAME_SERVER, 53))
        self.settings.write_text(f"nameserver {NAME_SERVER}\noptions timeout:30\n")
        subprocess.run(["mount", "--bind", self.settings, "/etc/resolv.conf"], check=True)
        self.thread = threading.Thread(target=self.serve)
        self.thread.start()
        return self

    def __exit__(self, *_):
        subprocess.run(["umount", "--lazy", "/etc/resolv.conf"], check=True)
        self.socket.sendto(b"", (NAME_SERVER, 53))
        self.thread.join()
        self.socket.close()

    def serve(self):
        while (received := self.socket.recvfrom(512))[0]:
            query, client = received
            timer = threading.Timer(self.delay_s, self.send, [self.answer(query), client])
            timer.daemon = True
            timer.start()

    def send(self, answer, client):
        if self.socket.fileno() >= 0:
            self.socket.sendto(answer, client)

    def answer(self, query):
        """In the format of RFC 1035, section 4.1."""
        labels, at = [], 12
        while size := query[at]:
            labels.append(query[at + 1 : at + 1 + size].decode())
            at += size + 1
        name, (wanted,) = ".".join(labels), struct.unpack_from("!H", query, at + 1)
        self.asked.append(name)
        records = []
        for address in self.names.get(name, []):
            family = socket.AF_INET6 if ":" in address else socket.AF_INET
            if RECORD_TYPES[family] == wanted:
                packed = socket.inet_pton(family, address)
                records.append(struct.pack("!HHHIH", 0xC00C, wanted, 1, 0, len(packed)) + packed)
        flags = 0x8180 if name in self.names else 0x8183  # an answer, or no such name
        header = query[:2] + struct.pack("!5H", flags, 1, len(records), 0, 0)
        return header + query[12 : at + 5] + b"".join(records)
