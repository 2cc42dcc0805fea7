"""What the XLA tools are compared on, taken alike from our answers and from a reference's."""

import re

from podprof import RECORDED, run, tool

RECORDED_WITH_HLO = {
    "sampler": RECORDED.parent / "hlo/sampler.xplane.pb",
    "jax-no-annotation": RECORDED / "single/jax-no-annotation.xplane.pb",
    "jax-healthy": RECORDED / "jax-3rank-healthy/rank0.xplane.pb",
    "jax-shardmap": RECORDED / "jax-3rank-shardmap-slow0/rank0.xplane.pb",
    "tf211-xla": RECORDED / "single/tf211-xla.xplane.pb",
    "tf219-xla": RECORDED / "single/tf219-xla.xplane.pb",
}
INSTRUCTION = re.compile(r"  (?:ROOT )?\S+ = .*? [a-z][a-z0-9-]*\(.*?\)(?=, [a-z_-]+=|$)")


def options(**values):
    return [part for key, value in values.items() for part in ("--option", f"{key}={value}")]


def nodes(node, above=()):
    """Each node of an op profile's tree, with the names that lead to it."""
    path = (*above, node["name"])
    yield path, node
    for child in node["children"]:
        yield from nodes(child, path)


def snake_case(data):
    if isinstance(data, list):
        return [snake_case(item) for item in data]
    if isinstance(data, dict):
        return {re.sub("([A-Z])", r"_\1", k).lower(): snake_case(v) for k, v in data.items()}
    return data


def instructions(text):
    """For each computation, its instructions in order, each up to the end of its operands."""
    computations = {}
    for line in text.splitlines()[1:]:
        if line.endswith(" {") and not line.startswith(" "):
            body = computations[line.removesuffix(" {")] = []
        elif line.startswith(" "):
            body.append(INSTRUCTION.match(line)[0].strip())
    return computations


def live_buffers(view):
    """Sizes in bytes. Small buffers are left out, as the references give them no unpadded size."""
    return sorted(
        f"{item['instruction_name']} {item['shape_string']} {item['group_name']} "
        f"{item['logical_buffer_size_mib'] * 2**20:.0f} {item['unpadded_shape_mib'] * 2**20:.0f}"
        for item in view["max_heap"]
        if item["logical_buffer_id"] >= 0
    )


def memory(view):
    return {
        "peak": round(view["peak_heap_mib"] * 2**20),
        "unpadded_peak": round(view["peak_unpadded_heap_mib"] * 2**20),
        "peak_position": view["peak_heap_size_position"],
        "curve": " ".join(f"{size * 2**20:.0f}" for size in view["heap_sizes"]),
    }


def memories(views):
    """By bare name, as TensorFlow 2.19 gives the modules of newer JAX wrong ids."""
    return sorted(([view["module_name"], memory(view)] for view in views), key=str)


def our_answers(trace):
    """What tests/hlo/reference.py gets from TensorFlow, and what it gets from XProf."""
    views, modules = [], {}
    for module in tool("hlo_proto", trace)["modules"]:
        option = options(module_name=module["name"])
        views.append(snake_case(tool("memory_viewer", trace, *option)))
        text = run("tool", "graph_viewer", trace, *option).stdout
        modules[module["name"]] = {"live": live_buffers(views[-1]), "text": instructions(text)}
    return {"memory": memories(views), "modules": modules}
