"""Writes and reads XSpace files with the standard library alone. Times are picoseconds."""

import collections
import functools
import struct


class Unsigned(int):
    """A stat stored as uint64_value."""


class Ref(str):
    """A string stat stored as a reference to a stat name."""


def varint(value):
    value &= (1 << 64) - 1
    out = bytearray()
    while value > 0x7F:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    out.append(value)
    return bytes(out)


small_varint = functools.lru_cache(maxsize=4096)(varint)


def field(number, value):
    """One protobuf field; a list is a repeated field."""
    if isinstance(value, int):
        return small_varint(number << 3) + varint(value)
    if isinstance(value, float):
        return small_varint(number << 3 | 1) + struct.pack("<d", value)
    if isinstance(value, list):
        return b"".join(field(number, item) for item in value)
    data = value.encode() if isinstance(value, str) else value
    return small_varint(number << 3 | 2) + small_varint(len(data)) + data


def message(fields):
    return b"".join(field(number, value) for number, value in fields.items())


class Line:
    def __init__(self, plane, line_id, name, timestamp_ns):
        self.plane, self.id, self.name, self.timestamp_ns = plane, line_id, name, timestamp_ns
        self.events = []

    def add(self, name, start, end, /, **stats):
        """Adds an event, in any order. Times count from the start of the trace."""
        body = b"\x08%b\x10%b\x18%b%b" % (
            small_varint(self.plane.describe(name)),
            varint(start - self.timestamp_ns * 1000),
            varint(end - start),
            self.plane.encode_stats(4, stats),
        )
        self.events.append((start, -end, len(self.events), body))

    def encode(self):
        events = [event[-1] for event in sorted(self.events)]
        return message({1: self.id, 2: self.name, 3: self.timestamp_ns, 4: events})


class Plane:
    STAT_FIELDS = {float: 2, Unsigned: 3, int: 4, str: 5, bytes: 6}

    def __init__(self, name, plane_id, stats, first_id, timestamp_ns):
        self.first_id, self.timestamp_ns = first_id, timestamp_ns
        self.name, self.id, self.stats = name, plane_id, stats
        self.lines, self._stat_ids, self._event_ids, self._descriptions = {}, {}, {}, []
        self._encode_stat = functools.lru_cache(maxsize=4096, typed=True)(self._encode_stat)

    def line(self, line_id, name=""):
        """The line with this id, made on first use."""
        if line_id not in self.lines:
            self.lines[line_id] = Line(self, line_id, name, self.timestamp_ns)
        return self.lines[line_id]

    def describe(self, name, display_name="", /, **stats):
        """The id of an event name. The first call gives its metadata."""
        if name not in self._event_ids:
            key = self._event_ids[name] = len(self._event_ids) + self.first_id
            body = message({1: key, 2: name, 4: display_name}) + self.encode_stats(5, stats)
            self._descriptions.append(message({1: key, 2: body}))
        return self._event_ids[name]

    def encode_stats(self, number, stats):
        return b"".join([self._encode_stat(number, *stat) for stat in stats.items()])

    def _stat_id(self, name):
        return self._stat_ids.setdefault(name, len(self._stat_ids) + self.first_id)

    def _encode_stat(self, number, name, value):
        key = field(1, self._stat_id(name))
        if isinstance(value, Ref):
            return field(number, key + field(7, self._stat_id(value)))
        return field(number, key + field(self.STAT_FIELDS[type(value)], value))

    def encode(self):
        stats = self.encode_stats(6, self.stats)
        names = [message({1: i, 2: message({1: i, 2: n})}) for n, i in self._stat_ids.items()]
        lines = [line.encode() for line in self.lines.values()]
        return (
            message({1: self.id, 2: self.name, 3: lines, 4: self._descriptions, 5: names}) + stats
        )


class Space:
    def __init__(self, hostname="", first_id=1, timestamp_ns=0):
        """Metadata ids count from `first_id`, and lines store times relative to `timestamp_ns`."""
        self.layout = first_id, timestamp_ns
        self.hostnames = [hostname] if hostname else []
        self.planes, self.errors, self.warnings = {}, [], []

    def plane(self, name, plane_id=0, /, **stats):
        """The plane with this name, made on first use."""
        if name not in self.planes:
            self.planes[name] = Plane(name, plane_id, stats, *self.layout)
        return self.planes[name]

    def event_count(self):
        return sum(len(line.events) for p in self.planes.values() for line in p.lines.values())

    def encode(self):
        planes = [plane.encode() for plane in self.planes.values()]
        return message({1: planes, 2: self.errors, 3: self.warnings, 4: self.hostnames})

    def write(self, path):
        path.write_bytes(self.encode())
        return path


def decode(data):
    """{field number: [values]} of one message: varints as integers, all else as bytes."""
    fields, position = collections.defaultdict(list), 0

    def next_varint():
        nonlocal position
        value = shift = 0
        while True:
            byte = data[position]
            value, shift, position = value | (byte & 0x7F) << shift, shift + 7, position + 1
            if byte < 0x80:
                return value

    while position < len(data):
        number, kind = divmod(next_varint(), 8)
        if kind == 0:
            fields[number].append(next_varint())
        else:
            size = next_varint() if kind == 2 else {1: 8, 5: 4}[kind]
            fields[number].append(data[position : position + size])
            position += size
    return fields


def read_events(data):
    """Each event of a serialized XSpace as (name, duration, names of its stats)."""

    def names(table):
        entries = map(decode, table)
        return {sum(e[1]): b"".join(decode(e[2][0])[2]).decode(errors="replace") for e in entries}

    for plane in map(decode, decode(data)[1]):
        event_names, stat_names = names(plane[4]), names(plane[5])
        for line in map(decode, plane[3]):
            for event in map(decode, line[4]):
                stats = {stat_names[sum(decode(stat)[1])] for stat in event[4]}
                yield event_names[sum(event[1])], sum(event[3]), stats
