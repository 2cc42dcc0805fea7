"""The checker itself: it names what was taken away, and lets additions and new values pass."""

import copy

import interface
import pytest
from podprof import BINARY

VERDICT = {"steps": 3, "findings": [{"traces": ["a"], "evidence": {"wait_ms": 1.5}}]}
METRICS = '# TYPE up gauge\nup{host="a",state="connected"} 1\n'
SCHEMA = 'syntax = "proto3"; package p; message M { enum E { A = 0; B = 1; } int64 x = 1; }'


def lost(promised, today):
    with pytest.raises(AssertionError) as failure:
        interface.assert_kept(promised, today)
    return [line.strip() for line in str(failure.value).splitlines() if line.startswith("  ")]


@pytest.mark.parametrize(
    ("edit", "names"),
    [
        ("/--min-effect/d", ["capture --min-effect=", "merge --min-effect="]),
        ("s/--earliest/--oldest/", ["debug events --earliest"]),
        ("s/--non-finite/--non-finite=KIND/", ["debug events --non-finite"]),
        ("s/hosts, steps/hosts/", ["tool trace_viewer --option steps="]),
        ("/^  pod_viewer/d", ["tool pod_viewer"]),
        ("/^  keys /d", ["keys", "keys --help", "keys -h"]),
        ("s/PODPROF_SPOOL/PODPROF_DIR/", ["worker $PODPROF_SPOOL"]),
    ],
)
def test_a_program_that_lost_part_of_its_command_line_fails(tmp_path, released, edit, names):
    edited = tmp_path / "podprof"
    edited.write_text(f"#!/bin/sh\n'{released}' \"$@\" | sed '{edit}'\n")
    edited.chmod(0o755)
    found = lost(interface.command_line(released), interface.command_line(edited))
    assert set(found) >= {f"podprof {name}" for name in names}
    assert len(found) < 10


def test_a_field_that_is_removed_or_retyped_fails():
    promised = interface.json_fields(VERDICT, "v")
    without = copy.deepcopy(VERDICT)
    del without["findings"][0]["evidence"]["wait_ms"]
    assert lost(promised, interface.json_fields(without, "v")) == [
        "v.findings[].evidence.wait_ms: number"
    ]
    assert lost(promised, interface.json_fields(VERDICT | {"steps": "3"}, "v")) == [
        "v.steps: number"
    ]
    emptied = interface.json_fields(VERDICT | {"findings": []}, "v")
    assert "v.findings[].traces: list" in lost(promised, emptied)


def test_new_fields_values_and_map_keys_pass():
    before = VERDICT | {"typePs": {"1": "5"}}
    after = VERDICT | {"typePs": {"2": "7"}, "steps": 4.5, "budget": {"compute": 1}}
    interface.assert_kept(interface.json_fields(before, "v"), interface.json_fields(after, "v"))


def test_a_column_may_be_added_only_at_the_end():
    promised = interface.csv_columns("a,b\n1,2\n", "t")
    interface.assert_kept(promised, interface.csv_columns("a,b,c\n", "t"))
    assert lost(promised, interface.csv_columns("a,c,b\n", "t")) == ["t column 2: b"]


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("gauge", "counter", "metric up: gauge"),
        ("host=", "node=", "metric up{host}"),
        ("connected", "alive", "metric up{state=connected}"),
    ],
)
def test_a_changed_metric_fails(old, new, name):
    assert lost(interface.metrics(METRICS), interface.metrics(METRICS.replace(old, new))) == [name]


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [("x = 1", "x = 2", "p.M.x"), ("int64", "double", "p.M.x"), ("B = 1;", "", "p.M.E.B")],
)
def test_a_changed_schema_fails(tmp_path, old, new, name):
    def read(text):
        (tmp_path / "proto/m.proto").write_text(text)
        return interface.schemas(tmp_path)

    (tmp_path / "proto").mkdir()
    [line] = lost(read(SCHEMA), read(SCHEMA.replace(old, new)))
    assert line.startswith(f"{name} = 1")


def test_an_empty_promise_fails():
    with pytest.raises(AssertionError, match="nothing was found"):
        interface.assert_kept(set(), interface.command_line(BINARY))
