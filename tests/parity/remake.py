"""Remakes expected.jsonl.xz from the references: ./dev test parity remake"""

import json
import lzma
import pathlib
import tempfile

import parity
from references import python_of


def compact(rows):
    """Ten digits, well within the tolerance."""
    return {
        row: [int(value) if value == int(value) else float(f"{value:.10g}") for value in values]
        for row, values in sorted(rows.items())
    }


lines = []
with tempfile.TemporaryDirectory() as scratch:
    cases = parity.stored_cases()
    for reference in ("2.11", "2.19", "xprof"):
        wanted = [(c, figure) for c in cases for ref, figure in cases[c] if ref == reference]
        jobs = [(figure, parity.files_of(case, pathlib.Path(scratch))) for case, figure in wanted]
        for (case, figure), rows in zip(
            wanted, parity.ask(python_of(reference), jobs), strict=True
        ):
            if rows:
                entry = {"case": case, "figure": figure, "reference": reference}
                lines.append(json.dumps(entry | {"rows": compact(rows)}, separators=(",", ":")))
parity.EXPECTED.write_bytes(lzma.compress("".join(f"{line}\n" for line in sorted(lines)).encode()))
