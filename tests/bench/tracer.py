"""What a span of the C tracer costs, beside one reading of the clock."""

import subprocess
import sys

from podprof import BINARY

output = subprocess.check_output([BINARY.with_name("bench_tracer_cost")], text=True)
clock, idle, recording = map(float, output.split())
print(f"one clock reading:       {clock:6.1f} ns")
missed = False
for name, cost, target in ("between captures", idle, 0.5), ("within a capture", recording, 8):
    print(f"a span {name}: {cost:6.1f} ns, {cost / clock:.2f} readings (target: under {target})")
    missed |= cost / clock >= target
sys.exit(missed)
