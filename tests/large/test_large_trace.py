import tempfile

from podprof import tool
from xspace import Space, field, varint

GIB = 1 << 30
EVENTS_PER_LINE = 10_000


def test_a_trace_above_2_gib_with_a_plane_above_2_gib():
    """One plane repeats a stream of kernels; its names, and another plane, come after them."""
    space = Space("big")
    gpu = space.plane("/device:GPU:0")
    stream = gpu.line(1, "Stream #1")
    for i in range(EVENTS_PER_LINE):
        stats = {"kernel_details": "regs:32", "tf_op": "dense:MatMul", "note": "x" * 400}
        stream.add("gemm", i * 10_000, i * 10_000 + 7000, correlation_id=i, **stats)
    line = field(3, stream.encode())
    copies = 9 * GIB // 4 // len(line)
    rest = gpu.encode()
    del space.planes[gpu.name]
    space.plane("/host:CPU").line(1).add(
        "MemoryAllocation", 0, 0, allocator_name="a", bytes_allocated=77
    )

    with tempfile.NamedTemporaryFile(suffix=".xplane.pb") as file:
        file.write(b"\x0a" + varint(copies * len(line) + len(rest)))
        file.writelines([line] * copies + [rest, space.encode()])
        file.flush()
        assert file.tell() > 2 * GIB
        (kernel,) = tool("kernel_stats", file.name)["reports"]
        peak = tool("memory_profile", file.name)["highestPeak"]
    count = (copies + 1) * EVENTS_PER_LINE
    assert (kernel["occurrences"], int(kernel["totalDurationNs"])) == (count, 7 * count)
    assert peak["peakBytes"] == "77"
