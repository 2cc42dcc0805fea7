"""Prints TypeScript's declarations of our messages as JSON, against which the pages are checked."""

import re

from podprof import ROOT

SCHEMAS = "diff manifest pod_timeline report verdict view watch".split()
NUMBERS = "double float int32 uint32".split()
SCALARS = dict.fromkeys(NUMBERS, "number") | {"bool": "boolean"}
SCALARS |= dict.fromkeys(["string", "bytes", "int64", "uint64"], "string")
STATEMENT = re.compile(
    r"enum (?P<enum>\w+) \{(?P<values>[^}]*)\}|message (?P<message>\w+) \{|(?P<end>\})"
    r"|(?P<repeated>repeated )?(?P<type>[\w.]+) (?P<field>\w+) = \d+"
)


def declarations(schema):
    """A message is an interface, and a namespace for the types within it."""
    open_messages = []
    for found in STATEMENT.finditer(re.sub("//.*", "", schema)):
        if found["enum"]:
            values = re.findall(r"(\w+) =", found["values"])
            yield f"type {found['enum']} = {' | '.join(map(repr, values))};"
        elif found["message"]:
            open_messages.append((found["message"], []))
            yield f"namespace {found['message']} {{"
        elif found["end"]:
            name, fields = open_messages.pop()
            yield f"interface Fields {{ {' '.join(fields)} }} }}"
            yield f"type {name} = {name}.Fields;"
        else:
            field = re.sub("_(.)", lambda letter: letter[1].upper(), found["field"])
            kind = SCALARS.get(found["type"], found["type"]) + "[]" * bool(found["repeated"])
            open_messages[-1][1].append(f"{field}: {kind};")


print("declare namespace Schema {")
for name in SCHEMAS:
    print(*declarations((ROOT / f"proto/podprof/{name}.proto").read_text()), sep="\n")
print("}")
