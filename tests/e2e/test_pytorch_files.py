"""Finding and reading Kineto's files, whole, damaged or past a limit."""

import gzip
import json
import shutil

import kineto
import pytest
from podprof import RECORDED, merge, run, tool, unpack_case


def job(world_size=2, steps=5):
    def step(ranks, _):
        for rank in ranks:
            rank.spend("forward", 100)
            rank.op("aten::mm", 5000)
        kineto.collective(ranks, 100)

    return kineto.train(world_size, step, steps)


def text_of(rank, **options):
    return json.dumps(rank.document(**options), indent=2)


def names(*paths):
    return sorted(tool("tf_data_bottleneck_analysis", *paths)["tfDataStats"])


def warnings(path):
    return " ".join(tool("overview_page", path)["diagnostics"]["warnings"])


def products(path):
    rows = tool("kernel_stats", path)["reports"]
    return sum(row["occurrences"] for row in rows if row["opName"] == "aten::mm")


def test_a_trace_is_named_without_its_suffixes_and_time_stamp(tmp_path):
    first, second, third = (text_of(rank).encode() for rank in job(3))
    (tmp_path / "rank0.1798270705270266500.pt.trace.json").write_bytes(first)
    (tmp_path / "a.b_7.1694128201545.pt.trace.json.gz").write_bytes(gzip.compress(second))
    (tmp_path / "rank.2.JSON.zst").write_bytes(zstd_frame(third))
    assert names(tmp_path) == ["a.b_7", "rank.2", "rank0"]
    assert products(tmp_path) == 15


def zstd_frame(data):
    """Stored without compression, which needs no library."""
    header = b"\x28\xb5\x2f\xfd\xa0" + len(data).to_bytes(4, "little")
    return header + (len(data) << 3 | 1).to_bytes(3, "little") + data


def test_other_json_is_no_host(tmp_path):
    kineto.write(tmp_path, job())
    (tmp_path / "config.json").write_text('{"schemaVersion": 2, "rank": 3}')
    (tmp_path / "empty.json").touch()
    (tmp_path / "timeline.json").write_text(run("tool", "trace_viewer", tmp_path).stdout)
    assert names(tmp_path) == ["rank0", "rank1"]


def test_json_beside_a_log_directory_or_an_xspace_changes_nothing(tmp_path):
    run_dir = tmp_path / "plugins/profile/run"
    shutil.copytree(RECORDED / "jax-3rank-slow1", run_dir)
    expected = names(tmp_path)
    (tmp_path / "config.json").write_text("{}")
    chrome = b'{"displayTimeUnit":"ns","traceEvents":[{"ph":"X","name":"x","ts":1}]}'
    (run_dir / "rank0.trace.json.gz").write_bytes(gzip.compress(chrome))
    assert names(tmp_path) == expected


@pytest.mark.parametrize(
    "pattern", ["rank{rank}.179000000{window}000.json", "r{rank}_w{window}.json"]
)
def test_of_several_windows_the_latest_that_all_ranks_have_is_taken(tmp_path, pattern):
    for window in range(3):
        for rank in job(steps=4 + window)[: 1 if window == 2 else 2]:
            path = tmp_path / pattern.format(rank=rank.rank, window=window)
            document = rank.document()
            base = {"baseTimeNanoseconds": document.pop("baseTimeNanoseconds") + window * 10**10}
            path.write_text(json.dumps(base | document))
    assert len(names(tmp_path)) == 2 and products(tmp_path) == 2 * 5
    assert run("tool", "kernel_stats", tmp_path).stderr.count("is another window") == 3


def test_absent_ranks_are_mentioned(tmp_path):
    kineto.write(tmp_path / "traces", [job(8)[i] for i in (1, 2, 6)])
    verdict = merge(tmp_path / "out", tmp_path / "traces")["verdict"]
    assert verdict["missing"] == ["ranks 0, 3-5, 7"]


def test_times_keep_every_nanosecond(tmp_path):
    kernel = '{"ph":"X","cat":"kernel","name":"k","pid":0,"tid":7,"ts":%s,"dur":%s,"args":{}}'
    events = kernel % ("1790000000000000.001", "0.002"), kernel % ("1790000000000000.004", "1e-3")
    path = tmp_path / "rank0.json"
    path.write_text('{"schemaVersion":1,"traceEvents":[' + ",".join(events) + "]}")
    (row,) = tool("gpu_breakdown", path)["rows"]
    assert row["spanMs"] == pytest.approx(4e-6) and row["idleShare"] == 0.25


@pytest.mark.parametrize("bad", ['say "hi"', "two\nlines", "C:\\data", "end\\"])
@pytest.mark.parametrize("indent", [None, 2])
def test_an_invalid_annotation_costs_only_itself(tmp_path, bad, indent):
    path = tmp_path / "rank0.json"
    text = json.dumps(job(1, steps=200)[0].document(), indent=indent)
    path.write_text(text.replace('"forward"', f'"{bad}"'))
    assert products(path) == 200
    assert "invalid JSON cost it 200 events" in warnings(path)
    assert bad != 'say "hi"' or "'say '" in warnings(path)


def test_a_bare_inf_or_bad_utf8_loses_no_event(tmp_path):
    path = tmp_path / "rank0.json"
    text = text_of(job(1)[0]).replace('"dtype"', '"blocks per SM": inf, "dtype"')
    path.write_bytes(text.encode().replace(b"forward", b"forw\xffrd"))
    kernels = tool("kernel_stats", path)["reports"]
    assert sum(row["occurrences"] for row in kernels) == 15
    assert "cost 5 events some arguments" in warnings(path)
    assert "forw\ufffdrd" in run("tool", "trace_viewer", path).stdout


def test_events_are_read_after_a_broken_header(tmp_path):
    path = tmp_path / "rank0.json"
    path.write_text(text_of(job(1)[0]).replace('"nccl"', '"a "b" c"'))
    assert products(path) == 5 and "its header is invalid JSON" in warnings(path)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_cut_file_keeps_its_events_and_takes_no_blame(tmp_path, pack):
    traces = unpack_case("torch-ddp-slow-loader", tmp_path)
    whole = pack((traces / "rank0.json").read_bytes())
    (traces / "rank0.json").write_bytes(whole[: len(whole) // 2])
    verdict = merge(tmp_path / "out", traces)["verdict"]
    assert [f["traces"] for f in verdict["findings"] if f["kind"] == "straggler"] == [["rank2"]]
    assert verdict["missing"] == ["rank0"]
    assert "rank0: the file is cut short after" in warnings(traces)
    assert tool("tensorflow_stats", traces / "rank0.json")["withoutIdle"]["tfStatsRecord"]


def test_an_empty_or_unfinished_file_is_named(tmp_path):
    kineto.write(tmp_path, job(3)[:1])
    (tmp_path / "rank1.1790000000000.pt.trace.json").touch()
    (tmp_path / "rank2.json.tmp").write_text(text_of(job(3)[2])[:2000])
    log = run("tool", "kernel_stats", tmp_path, code=3).stderr
    assert "rank1 is left out" in log and "rank2.json.tmp is left out" in log


HEAD = b'{"schemaVersion":1,"traceEvents":['
EVENT = b'{"ph":"X","cat":"cpu_op","name":"a","pid":1,"tid":%d,"ts":1,"dur":1},'


@pytest.mark.parametrize(
    "contents, cause",
    [
        (lambda: HEAD + b"[" * 100, "nested over 64 deep"),
        (lambda: HEAD + b'{"name":"' + b"x" * (17 << 20), "a value of over 16 MiB"),
        (lambda: gzip.compress(HEAD + b'{"":0},' * 3_000_000), "more than 500 times its size"),
        (lambda: HEAD + b"".join(EVENT % i for i in range(70_000)), "65536 threads and streams"),
        (lambda: HEAD + b'{"ph":"X', "cut short or damaged before its first whole event"),
    ],
    ids=["nesting", "value", "inflation", "threads", "no events"],
)
def test_input_past_a_limit_is_refused(tmp_path, contents, cause):
    path = tmp_path / "rank0.json"
    path.write_bytes(contents())
    log = run("summarize", path, "--out", tmp_path / "out", code=1).stderr
    assert cause in log and "rank0.json" in log


def test_a_file_past_the_size_limit_is_refused_at_once(tmp_path):
    path = tmp_path / "rank0.json"
    with path.open("wb") as file:
        file.write(HEAD)
        file.truncate(65 << 30)
    assert "64 GiB" in run("summarize", path, "--out", tmp_path / "out", code=1).stderr


def test_summaries_give_the_same_verdict_and_diff_takes_traces(tmp_path):
    slow = unpack_case("torch-ddp-slow-loader", tmp_path)
    (tmp_path / "summaries").mkdir()
    for trace in slow.iterdir():
        run("summarize", trace, "--out", tmp_path / f"summaries/{trace.name}.summary")
    verdicts = [merge(tmp_path / "out", path)["verdict"] for path in (slow, tmp_path / "summaries")]
    assert verdicts[0] == verdicts[1]
    assert "rank2" in run("diff", unpack_case("torch-ddp-healthy", tmp_path), slow).stdout


def test_a_slow_loader_is_not_sent_to_tf_data(tmp_path):
    answer = tool("input_pipeline_analyzer", unpack_case("torch-ddp-slow-loader", tmp_path))
    assert "num_workers" in answer["recommendation"]["details"][0]
    assert "trace_viewer" in answer["recommendation"]["summaryNextStep"]


def test_memory_events_become_a_profile(tmp_path):
    rank = job(1)[0]
    product = next(event for event in rank.events if event["name"] == "aten::mm")
    for i, (size, total) in enumerate([(300, 1300), (200, 1500), (-300, 1200)]):
        args = {"Device Id": 0, "Addr": abs(size), "Bytes": size, "Total Allocated": total}
        event = {"ph": "i", "name": "[memory]", "pid": kineto.MAIN, "tid": kineto.MAIN}
        rank.events.append(event | {"ts": product["ts"] + i, "args": args})
    profile = tool("memory_profile", kineto.write(tmp_path, [rank]))
    gpu = profile["memoryProfilePerAllocator"]["GPU_0"]
    assert gpu["profileSummary"]["peakStats"]["peakBytesInUse"] == "1500"
    assert gpu["memoryProfileSnapshots"][0]["activityMetadata"]["tfOpName"] == "aten::mm"
