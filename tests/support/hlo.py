"""Small HLO modules, and traces that hold them."""

from xspace import Space, Unsigned, message

F32, TUPLE = 11, 13
ALLOC, FREE, SHARE = range(3)


def array(*dimensions, element_type=F32):
    layout = message({1: list(reversed(range(len(dimensions))))})
    return message({2: element_type, 3: list(dimensions), 5: layout})


def tuple_of(*members):
    return message({2: TUPLE, 4: list(members)})


def instruction(key, name, opcode, shape, operands=(), calls=(), extra=None):
    fields = {1: name, 2: opcode, 3: shape, 35: key, 36: list(operands), 38: list(calls)}
    return message(fields | (extra or {}))


def computation(key, name, instructions, root):
    return message({1: name, 2: instructions, 5: key, 6: root})


def module(name, computations, entry, assignment=b""):
    return message({1: message({1: name, 3: computations, 6: entry}), 3: assignment})


def single(*instructions, root=1):
    return module("f", [computation(1, "main", list(instructions), root)], 1)


def chain(name, *opcodes, assignment=b"", first_id=1):
    """A parameter x, and ops named OPCODE.N of which each feeds the next."""
    shape = array(128, 128)
    body = [instruction(first_id, "x", "parameter", shape)]
    for key, opcode in enumerate(opcodes, first_id + 1):
        body.append(instruction(key, f"{opcode}.{key - first_id}", opcode, shape, [key - 1]))
    return module(name, [computation(1, "main", body, first_id + len(opcodes))], 1, assignment)


def assignment(buffers, allocations, events):
    """`buffers` maps an id to (instruction id or name, size), `allocations` lists (size, buffer
    ids, further fields), and `events` lists (kind, buffer id[, id of the buffer it shares])."""
    return message({
        1: [
            message({1: key, 2: size, 3: message({2 if isinstance(at, str) else 4: at})})
            for key, (at, size) in buffers.items()
        ],
        3: [
            message({1: index, 2: size, 9: [message({1: key}) for key in keys]} | extra)
            for index, (size, keys, extra) in enumerate(allocations)
        ],
        4: message({1: [message(dict(zip((1, 2, 5), event, strict=False))) for event in events]}),
    })  # fmt: skip


def space_with(modules):
    """A trace without events. `modules` maps a program id to an HloProto."""
    space = Space("host")
    space.plane("/host:CPU")
    for key, proto in modules.items():
        stats = {"Hlo Proto": proto, "program_id": Unsigned(key)}
        space.plane("/host:metadata").describe(f"program({key})", **stats)
    return space


def add_gpu(space, program_id, kernels, vendor="Nvidia", capability=(8, 0)):
    """Runs (instruction name, kernel name, picoseconds) one after another, at 1 GHz on 100 cores
    with 1000 GB/s of memory bandwidth."""
    plane = space.plane(
        "/device:GPU:0", device_vendor=vendor, clock_rate=10**6, core_count=100,
        memory_bandwidth=Unsigned(10**12), compute_cap_major=capability[0],
        compute_cap_minor=capability[1],
    )  # fmt: skip
    now = 0
    for key, (op, kernel, duration) in enumerate(kernels, 1):
        plane.line(1, "Stream #1(Compute)").add(
            kernel, now, now + duration, hlo_op=op, hlo_module="program", correlation_id=key,
            program_id=Unsigned(program_id), kernel_details="regs:32 grid:1,1,1 block:32,1,1",
        )  # fmt: skip
        now += duration
    return space
