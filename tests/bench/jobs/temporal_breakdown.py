"""Answers each line of JSON that names a folder with how long HolisticTraceAnalysis takes on it."""

import json
import logging
import sys
import time

answers, sys.stdout = sys.stdout, sys.stderr
from hta.trace_analysis import TraceAnalysis  # noqa: E402

logging.disable(logging.CRITICAL)
for line in sys.stdin:
    start = time.perf_counter()
    table = TraceAnalysis(trace_dir=json.loads(line)["folder"]).get_temporal_breakdown(False)
    answer = {"wall": time.perf_counter() - start, "idle": list(table["idle_time_pctg"])}
    print(json.dumps(answer), file=answers, flush=True)
