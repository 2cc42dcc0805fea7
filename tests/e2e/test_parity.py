"""podprof against the references' stored answers. `./dev test parity remake` remakes those."""

import json
import lzma

import parity
import pytest

ENTRIES = [json.loads(line) for line in lzma.decompress(parity.EXPECTED.read_bytes()).splitlines()]


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: f"{entry['case']}: {entry['figure']}")
def test_figure_equals_the_reference(entry, tmp_path):
    found = parity.ours(entry["figure"], parity.files_of(entry["case"], tmp_path))
    assert not parity.differences(found, entry["rows"])
