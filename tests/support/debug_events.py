"""The events that TensorFlow's debug ops send, and a gRPC stream to send them on."""

import json
import socket
import struct
import time

from xspace import message

DEVICE = "/job:localhost/replica:0/task:0/device:CPU:0"
FLOAT32, FLOAT64, INT64 = 1, 2, 9
PACKING = {FLOAT32: "f", FLOAT64: "d", INT64: "q"}


def tensor(key, values, micros=None, dtype=FLOAT32, chunks=1, plugin="debugger"):
    """A list of events."""
    content = struct.pack(f"<{len(values)}{PACKING[dtype]}", *values)
    size = -(-len(content) // chunks)
    micros = float(micros or time.time_ns() // 1000)
    events = []
    for i in range(chunks):
        facts = json.dumps({"device": DEVICE, "numChunks": chunks, "chunkIndex": i})
        shape = message({2: message({1: len(values)})})
        proto = message({1: dtype, 2: shape, 4: content[i * size : (i + 1) * size]})
        value = message({7: key, 8: proto, 9: message({1: message({1: plugin, 2: facts})})})
        events.append(message({1: micros, 5: message({1: value})}))
    return events


def graph(data, chunks=1):
    size = -(-len(data) // chunks)
    return [
        message({4: f"1,{DEVICE},2|{i}|{chunks}|".encode() + data[i * size : (i + 1) * size]})
        for i in range(chunks)
    ]


def run(step):
    return [message({6: message({2: json.dumps({"global_step": step, "session_run_index": 0})})})]


def write_fuzz_seeds(folder):
    folder.mkdir(parents=True, exist_ok=True)
    summary = [1, 6, 1, 0, 0, 0, 5, 0, 1, 5, 3, 2, FLOAT32, 2, 2, 3]
    streams = [
        graph(b"graph", chunks=2) + run(7) + tensor("x:0:DebugIdentity", [1, 2, 3], 1, chunks=2),
        tensor("x:0:DebugNanCount", [2], 1, INT64),
        tensor("x:0:DebugNumericSummary", summary, 1, FLOAT64),
    ]
    for i, events in enumerate(streams):
        (folder / str(i)).write_bytes(message({1: events}))


DATA, HEADERS, SETTINGS = 0, 1, 4
END_STREAM, END_HEADERS = 1, 4
FRAME_BYTES = 16384


def frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def send(port, events):
    """One call of SendEvents, of a few MB at most. Returns the replies."""
    headers = {":method": "POST", ":scheme": "http", ":authority": "localhost"}
    headers |= {":path": "/tensorflow.EventListener/SendEvents", "content-type": "application/grpc"}
    block = "".join(f"\0{chr(len(k))}{k}{chr(len(v))}{v}" for k, v in headers.items()).encode()
    body = b"".join(struct.pack(">BI", 0, len(event)) + event for event in events)
    with socket.create_connection(("127.0.0.1", port), 60) as peer, peer.makefile("rwb") as wire:
        wire.write(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(SETTINGS, 0, 0))
        wire.write(frame(SETTINGS, 1, 0) + frame(HEADERS, END_HEADERS, 1, block))
        for at in range(0, len(body), FRAME_BYTES):
            wire.write(frame(DATA, 0, 1, body[at : at + FRAME_BYTES]))
        wire.write(frame(DATA, END_STREAM, 1))
        wire.flush()
        data, kind, flags = b"", None, 0
        while not (kind == HEADERS and flags & END_STREAM):
            size, kind, flags, _ = struct.unpack(">IBBI", b"\0" + wire.read(9))
            payload = wire.read(size)
            data += payload if kind == DATA else b""
    replies = []
    while data:
        end = 5 + int.from_bytes(data[1:5], "big")
        replies.append(data[5:end])
        data = data[end:]
    return replies
