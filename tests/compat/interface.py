"""What programs depend on, as sets of lines such as `capture --run=` or `findings[].kind: string`.

A promise is kept if today's set holds every line of the release's. So additions pass, values are
free to change, and whatever is removed, renamed or given another type is named.
"""

import csv
import io
import re
import subprocess

from podprof import run
from xspace import decode

TYPES = {dict: "object", list: "list", str: "string", bool: "boolean", type(None): "null"}
TYPES |= {int: "number", float: "number"}  # a double that is whole is printed without a point
# Objects whose keys are data, such as ids and host names.
MAPS = set(
    "categoryPs coreIdToDetails hostnames inputPipelines iteratorMetadata iteratorStats "
    "memoryProfilePerAllocator podStatsPerCore programIdToNameMap stepBreakdownUs stepInfoPerCore "
    "tfDataStats tfFunctions typePs".split()
)
# These describe no output message. The tests of stored data and of mixed pods cover their bytes.
PRIVATE_SCHEMAS = {
    "control.proto",
    "debug.proto",
    "pod_timeline.proto",
    "report.proto",
    "view.proto",
    "summary.proto",
}


def assert_kept(promised, today):
    assert promised, "nothing was found to compare"
    lost = sorted(promised - today)
    assert not lost, "the release had these, and today's build does not:\n  " + "\n  ".join(lost)


def json_fields(value, path):
    """The items of a list share one path, as do the values of a map."""
    found = {f"{path}: {TYPES[type(value)]}"}
    if isinstance(value, list):
        for item in value:
            found |= json_fields(item, f"{path}[]")
    elif isinstance(value, dict):
        is_map = path.rpartition(".")[2] in MAPS
        for key, item in value.items():
            found |= json_fields(item, f"{path}.{'*' if is_map else key}")
    return found


def csv_columns(text, name):
    """With their positions, as scripts cut by position."""
    header = next(csv.reader(io.StringIO(text)))
    return {f"{name} column {position}: {title}" for position, title in enumerate(header, 1)}


def metrics(text):
    """The type and the label names of each metric in Prometheus's text format."""
    found = {f"metric {name}: {kind}" for name, kind in re.findall(r"# TYPE (\S+) (\S+)", text)}
    for name, labels in re.findall(r"^(\w+)(\{.*\})? \S+$", text, re.MULTILINE):
        found.add(f"metric {name}")
        for label, value in re.findall(r'(\w+)="(.*?)"', labels):
            found.add(f"metric {name}{{{label}{'=' + value if label == 'state' else ''}}}")
    return found


def command_line(binary, *command):
    """From --help: the commands, their actions, flags and variables, and the tools with their
    options. A flag that takes a value ends in `=`."""
    text = run(*command, "--help", binary=binary).stdout
    words, entry = set(re.findall(r"\$PODPROF_\w+", text)), None
    found = set()
    for line in text.splitlines():
        if flags := re.match(r"  ((?:-\w, )?--[\w-]+=?)", line):
            words.update(flags[1].split(", "))
        elif listed := re.match(r"  (?!podprof )([a-z][\w-]*) +[A-Z]", line):
            words.add(entry := listed[1])
            if command != ("tool",):
                found |= command_line(binary, *command, entry)
        elif options := re.match(r" +Options: (.*)", line):
            words.update(f"{entry} --option {key}=" for key in options[1].split(", "))
    return found | {" ".join(["podprof", *command, word]) for word in words}


def schemas(root):
    """The fields and enum values of the output messages under ROOT/proto, with their numbers."""
    files = sorted(root.glob("proto/**/*.proto"))
    command = ["protoc-c", "-I", root, "--descriptor_set_out=/dev/stdout", *files]
    found = set()

    # The numbers are those of google/protobuf/descriptor.proto.
    def add(scope, messages, enums):
        for enum in map(decode, enums):
            for value in map(decode, enum[2]):
                found.add(f"{scope}.{enum[1][0].decode()}.{value[1][0].decode()} = {value[2][0]}")
        for message in map(decode, messages):
            name = f"{scope}.{message[1][0].decode()}"
            for field in map(decode, message[2]):
                number, label, kind = field[3][0], field[4][0], field[5][0]
                found.add(f"{name}.{field[1][0].decode()} = {number}: type {kind}, label {label}")
            add(name, message[3], message[4])

    for file in map(decode, decode(subprocess.check_output(command))[1]):
        if file[1][0].decode().rpartition("/")[2] not in PRIVATE_SCHEMAS:
            add(b"".join(file[2]).decode(), file[4], file[5])
    return found


def symbols(path, which="--defined-only"):
    return set(subprocess.check_output(["nm", "-Dj", which, path], text=True).split())
