"""Protobuf's wire format and pprof's message, apart from kprof's own code."""

from collections import defaultdict


def _varint(number):
    out = bytearray()
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    return bytes(out + bytes([number]))


def encode(*fields):
    """Each field is (number, value), where the value is an int or bytes."""
    return b"".join(_varint(number << 3) + _varint(value) if isinstance(value, int)
                    else _varint(number << 3 | 2) + _varint(len(value)) + value
                    for number, value in fields)


def _read_varint(data, at):
    value = shift = 0
    while data[at] > 127:
        value |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1


def decode(data):
    """Maps each field's number to the list of its values."""
    fields, at = defaultdict(list), 0
    while at < len(data):
        key, at = _read_varint(data, at)
        assert key & 7 in (0, 1, 2), f"wire type {key & 7}"
        if key & 7 == 1:
            value, at = int.from_bytes(data[at:at + 8], "little"), at + 8
        else:
            value, at = _read_varint(data, at)
        if key & 7 == 2:
            assert at + value <= len(data), "a field is cut short"
            value, at = data[at:at + value], at + value
        fields[key >> 3].append(value)
    return fields


def numbers(values):
    for value in values:
        if isinstance(value, int):
            yield value
            continue
        at = 0
        while at < len(value):
            number, at = _read_varint(value, at)
            yield number


def last(fields, number):
    return (fields[number] or [0])[-1]


class Pprof:
    """`samples` is a list of (labels, function names from the root, values)."""

    def __init__(self, data):
        top = decode(data)
        text = [string.decode() for string in top[6]]
        assert text[0] == "", "string 0 is not empty"
        self.start_ns, self.duration_ns = last(top, 9), last(top, 10)
        self.period = last(top, 12)
        self.sample_types, self.period_types = (
            [(text[last(each, 1)], text[last(each, 2)]) for each in map(decode, top[number])]
            for number in (1, 11))
        mappings, locations, functions = (list(map(decode, top[number])) for number in (3, 4, 5))
        for table in (mappings, locations, functions):
            assert [last(row, 1) for row in table] == list(range(1, len(table) + 1)), \
                "IDs are not 1 to N in order"
        names = [[text[last(functions[last(decode(line), 1) - 1], 2)] for line in location[4]]
                 for location in locations]
        self.samples = [
            ({text[last(label, 1)]: text[last(label, 2)] for label in map(decode, sample[3])},
             tuple(name for number in numbers(sample[1]) for name in names[number - 1])[::-1],
             list(numbers(sample[2])))
            for sample in map(decode, top[2])]
