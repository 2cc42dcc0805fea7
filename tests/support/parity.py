"""What is compared with the references, and how.

A figure is a function from a tool's answer, with proto field names, to {row: [values]}. The same
function reads podprof's answer and the reference's.
"""

import json
import math
import pathlib
import re
import subprocess
import tempfile
from collections.abc import Callable
from typing import NamedTuple

import podprof
from podprof import RECORDED, ROOT
from synthetic import Pod, Slow
from xspace import field

TOLERANCE = 1e-6  # relative
ROUNDING = 1e-12  # what subtracting doubles leaves where the answer is 0
LISTED_OPS = 500  # where the references cut each side of the op table
LISTED_CALLS = 10  # of a tf.data pipeline
TOOLS = (
    "overview_page input_pipeline_analyzer tensorflow_stats kernel_stats memory_profile "
    "pod_viewer tf_data_bottleneck_analysis trace_viewer"
).split()
EXPECTED = ROOT / "tests/parity/expected.jsonl.xz"


def pick(row, names):
    return [float(row[name]) for name in names.split()]


def by_position(rows, names):
    return {str(position): pick(row, names) for position, row in enumerate(rows)}


def step_times(answer):
    """Zero-length events and CPU collectives move the reference's other columns."""
    return by_position(answer["step_details"], "step_time_ms host_wait_input_ms host_to_device_ms")


def step_breakdown(answer):
    columns = (
        "step_time_ms unknown_time_ms host_wait_input_ms host_to_device_ms output_ms "
        "device_compute_ms device_to_device_ms device_collectives_ms host_compute_ms "
        "host_prepare_ms"
    )
    spread = "average standard_deviation minimum maximum"
    return by_position(answer["step_details"], columns) | {
        "step time": pick(answer["step_time_summary"], spread),
        "input share": pick(answer["input_percent_summary"], spread),
        "shares": pick(answer, "input_percent output_percent idle_percent compute_percent"),
    }


def pod_step_time(answer):
    return {"all": pick(answer["step_time_summary"], "average standard_deviation minimum maximum")}


def input_ops(answer):
    columns = "count time_in_ms time_in_percent self_time_in_ms self_time_in_percent"
    return {
        f"{op['op_name']} {op['category']}": pick(op, columns) for op in answer["input_op_details"]
    }


def tpu_steps(answer):
    if isinstance(answer, list):
        columns = (
            "tcComputeTimeMs tcInfeedTimeMs tcOutfeedTimeMs tcIdleTimeMs infeedPercentMin "
            "infeedPercentAverage infeedPercentMax"
        )
        return by_position(answer[1]["rows"], columns)
    columns = (
        "tc_compute_time_ms tc_infeed_time_ms tc_outfeed_time_ms tc_idle_time_ms "
        "infeed_percent_minimum infeed_percent_average infeed_percent_maximum"
    )
    return by_position(answer["step_details"], columns)


def ops(side, rates=False, limit=LISTED_OPS):
    def figure(answer):
        if isinstance(answer, list):  # XProf's tables
            rows, name = answer[0]["rows"], "operation"
            columns = "occurrences total_time total_self_time"
        else:
            rows, name = answer["with_idle"]["tf_stats_record"], "op_name"
            columns = "occurrences total_time_in_us total_self_time_in_us"
        if rates:
            columns += " measured_flop_rate measured_memory_bw operational_intensity"
        rows = [row for row in rows if row["host_or_device"] == side]
        found = {}
        for row in rows[:limit]:
            values = pick(row, columns)
            if row.get("program") and (earlier := found.get(row[name])):
                # XProf joins the namesakes of different programs, and keeps the largest count.
                values[:3] = (
                    max(values[0], earlier[0]),
                    values[1] + earlier[1],
                    values[2] + earlier[2],
                )
            found[row[name]] = values
        return found

    return figure


def host_op_totals(answer):
    """Copies under CUPTI's names are ops only to podprof, which moves self times and IDLE."""
    rows = ops("Host", limit=None)(answer).items()
    return {name: row[:2] for name, row in rows if not re.fullmatch(r"IDLE|Memcpy.2.", name)}


def kernels(by_launch):
    def figure(answer):
        totals = {}
        for row in answer["reports"]:
            key = row["name"]
            if by_launch:
                launch = "op_name grid_dim block_dim registers_per_thread static_shmem_bytes"
                launch += " is_kernel_using_tensor_core is_op_tensor_core_eligible"
                key = " ".join(str(row[field]) for field in ["name", *launch.split()])
            count, total, least, most = totals.get(key, (0, 0, math.inf, 0))
            totals[key] = [
                count + row["occurrences"],
                total + int(row["total_duration_ns"]),
                min(least, int(row["min_duration_ns"])),
                max(most, int(row["max_duration_ns"])),
            ]
        return totals

    return figure


def memory_peaks(answer):
    peak = "peak_bytes_in_use stack_reserved_bytes heap_allocated_bytes free_memory_bytes"
    return {
        name: pick(profile["profile_summary"]["peak_stats"], peak)
        + pick(profile["profile_summary"], "memory_capacity")
        + [len(profile["sampled_timeline_snapshots"])]
        for name, profile in answer["memory_profile_per_allocator"].items()
    }


def memory_at_peak(answer):
    rows = {}
    for name, profile in answer["memory_profile_per_allocator"].items():
        for held in profile["active_allocations"]:
            if (index := int(held["snapshot_index"])) >= 0:
                block = profile["memory_profile_snapshots"][index]["activity_metadata"]
            else:
                block = profile["special_allocations"][int(held["special_index"])]
            label = f"{block['tf_op_name']} {block['data_type']}" if index >= 0 else "unexplained"
            rows[f"{name} {label}"] = pick(block, "allocation_bytes") + pick(
                held, "num_occurrences"
            )
    return rows


def overview(answer):
    analysis = answer["analysis"]
    shares = (
        "device_compute_16bit_percent device_compute_32bit_percent host_tf_op_percent "
        "device_tf_op_percent host_op_time_eager_percent device_op_time_eager_percent"
    )
    columns = (
        "self_time_fraction cumulative_time_fraction is_op_tensorcore_eligible "
        "is_op_using_tensorcore"
    )
    top = {f"{op['name']} {op['category']}": pick(op, columns) for op in analysis["top_device_ops"]}
    counts = pick(answer["run_environment"], "host_count task_count device_core_count")
    return top | {"shares": pick(analysis, shares), "counts": counts}


def tf_data(answer):
    """Each pipeline, and every iterator's times summed over its slowest calls."""
    rows = {}
    for host in answer["tf_data_stats"].values():
        for root, pipeline in host["input_pipelines"].items():
            latency = "avg_latency_ps min_latency_ps max_latency_ps num_slow_calls"
            calls = pipeline["stats"]
            rows[root] = pick(pipeline, latency) + [int(pipeline.get("num_calls", len(calls)))]
            for call in calls[:LISTED_CALLS]:
                for key, iterator in call["iterator_stats"].items():
                    name = f"{root} {host['iterator_metadata'][key]['long_name']}"
                    values = pick(iterator, "duration_ps self_time_ps num_calls is_blocking")
                    rows[name] = [
                        a + b for a, b in zip(values, rows.get(name, [0] * 4), strict=True)
                    ]
    for row in answer["bottleneck_analysis"]:
        name = f"bottleneck {row['max_latency_ps']} {row['iterator_long_name']}"
        rows[name] = pick(row, "iterator_latency_ps")
    return rows


def pod_viewer(answer):
    rows = {}
    for position, step in enumerate(answer["pod_stats_sequence"]["pod_stats_map"]):
        cores = sorted(step["pod_stats_per_core"].items(), key=lambda item: int(item[0]))
        rows[str(position)] = [core["total_duration_us"] for _, core in cores]
    return rows


class Figure(NamedTuple):
    tool: str
    read: Callable


FIGURES = {
    "step times": Figure("input_pipeline_analyzer", step_times),
    "step breakdown": Figure("input_pipeline_analyzer", step_breakdown),
    "pod step time": Figure("input_pipeline_analyzer", pod_step_time),
    "tpu steps": Figure("input_pipeline_analyzer", tpu_steps),
    "input ops": Figure("input_pipeline_analyzer", input_ops),
    "host ops": Figure("tensorflow_stats", ops("Host")),
    "host op totals": Figure("tensorflow_stats", host_op_totals),
    "device ops": Figure("tensorflow_stats", ops("Device")),
    "device op rates": Figure("tensorflow_stats", ops("Device", rates=True)),
    "kernels": Figure("kernel_stats", kernels(by_launch=True)),
    "kernel totals": Figure("kernel_stats", kernels(by_launch=False)),
    "memory peaks": Figure("memory_profile", memory_peaks),
    "memory at peak": Figure("memory_profile", memory_at_peak),
    "overview": Figure("overview_page", overview),
    "tf.data": Figure("tf_data_bottleneck_analysis", tf_data),
    "pod viewer": Figure("pod_viewer", pod_viewer),
}

# The references know copies only by these names, and take a host's GPUs as one stream.
GPU = {"jitter": 0.03, "copy_names": ("MemcpyHToD", "MemcpyDToH")}
SLOW = [Slow(1, 700, device=1), Slow(0, 2500, where="input", pattern="intermittent")]
SYNTHETIC = {
    "tf-gpu-1": (
        Pod("tf-gpu", hosts=1, devices=1, slow=SLOW, **GPU),
        {"2.11": "step breakdown, overview, input ops"},
    ),
    "tf-gpu-memory": (
        Pod("tf-gpu", hosts=1, memory=True),
        {"2.19": "memory peaks, memory at peak"},
    ),
    "tf-gpu-3x2": (
        Pod("tf-gpu", hosts=3, subgroup=2, slow=SLOW, **GPU),
        {"2.11": "pod step time, host ops", "2.19": "kernels", "xprof": "device ops"},
    ),
    "tf-gpu-3x1": (Pod("tf-gpu", hosts=3, devices=1, **GPU), {"2.11": "pod viewer"}),
    "jax-amd-2x2": (
        Pod("jax-gpu", vendor="amd", slow=SLOW, **GPU),
        {"2.11": "pod step time", "2.19": "kernel totals", "xprof": "device ops"},
    ),
    "tpu-1x4": (
        Pod("tpu", hosts=1, devices=4, jitter=0.03, memory=True, slow=SLOW),
        {"xprof": "tpu steps, device op rates", "2.19": "memory peaks"},
    ),
    "tpu-3x2": (
        Pod("tpu", hosts=3, subgroup=2, jitter=0.03, slow=SLOW),
        {"xprof": "tpu steps, device op rates, pod viewer"},
    ),
    "tf-cpu-3": (
        Pod("tf-cpu", hosts=3, jitter=0.03, slow=SLOW),
        {"2.19": "pod step time, pod viewer, host ops, input ops"},
    ),
}


def checks(by_reference):
    """[(reference, figure)] from {reference: "figure, figure"}."""
    return [(ref, name) for ref, names in by_reference.items() for name in names.split(", ")]


def stored_cases():
    """{case: [(reference, figure)]} for all that EXPECTED holds."""
    cases = {name: checks(figures) for name, (_, figures) in SYNTHETIC.items()}
    for path in sorted(RECORDED.rglob("*.xplane.pb")):
        name = str(path.relative_to(RECORDED))
        if "async" in name:
            continue  # the references time the host's markers, which run ahead of the steps
        # 2.19 counts allocations as host ops; neither version counts JAX's.
        figures = {"2.19": "step times, tf.data, memory peaks", "2.11": "host ops"}
        cases[name] = checks({"2.19": "step times"} if "jax" in name else figures)
    return cases


def files_of(case, scratch):
    return SYNTHETIC[case][0].write(scratch / case) if case in SYNTHETIC else [RECORDED / case]


def ask(python, jobs):
    """A reference's figures for [(figure, files)], from one isolated process."""
    command = [ROOT / "tests/frameworks/isolated.sh", python, ROOT / "tests/parity/figures.py"]
    request = json.dumps([(figure, list(map(str, files))) for figure, files in jobs])
    done = subprocess.run(command, input=request, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout)


def with_field_names(value):
    """podprof's JSON in the oracle's spelling. No map key in the tools' answers is in camelCase."""
    if isinstance(value, list):
        return [with_field_names(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {field_name(key): with_field_names(item) for key, item in value.items()}


def field_name(key):
    if not re.fullmatch(r"[a-z][a-zA-Z0-9]*", key):
        return key
    return re.sub(r"[A-Z]|(?<=[a-z])\d+(?=bit)", lambda part: "_" + part[0].lower(), key)


def without_eager_op_names(path, scratch):
    """The references leave out an eager op that only its dispatch names. So does podprof, if the
    stat with that name is renamed, and every other row can be compared."""
    data, stat = path.read_bytes(), field(2, "eager_op")
    if stat not in data:
        return path
    copy = pathlib.Path(scratch, path.name)
    copy.write_bytes(data.replace(stat, field(2, "eager_no")))
    return copy


def ours(figure, files):
    tool, read = FIGURES[figure]
    with tempfile.TemporaryDirectory() as scratch:
        if tool in ("tensorflow_stats", "overview_page"):
            files = [without_eager_op_names(pathlib.Path(file), scratch) for file in files]
        return read(with_field_names(podprof.tool(tool, *files)))


def differences(found, expected):
    def same(row):
        return (
            row in found
            and row in expected
            and len(found[row]) == len(expected[row])
            and all(
                math.isclose(a, b, rel_tol=TOLERANCE, abs_tol=ROUNDING)
                for a, b in zip(found[row], expected[row], strict=True)
            )
        )

    rows = sorted(found.keys() | expected.keys())
    return [
        f"{row}: {found.get(row)}, expected {expected.get(row)}" for row in rows if not same(row)
    ]
