def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """Each field is a number and an int or bytes."""
    return b"".join(varint(tag << 3) + varint(value) if isinstance(value, int)
                    else varint(tag << 3 | 2) + varint(len(value)) + value
                    for tag, value in fields)


def seeds():
    strings = b"", b"samples", b"count", b"cpu", b"nanoseconds", b"f", b"process", b"stripped"
    cpu = message((1, 3), (2, 4))
    line = message((1, 1), (2, 12))
    plain = message(
        (1, message((1, 1), (2, 2))), (1, cpu), (11, cpu), (12, 1000), (9, 5), (14, 3),
        (2, message((1, b"\1\2"), (2, b"\3\x7f"), (3, message((1, 6), (2, 5))),
                    (3, message((1, 5), (3, 9))))),
        (3, message((1, 1), (2, 16), (3, 99), (5, 5), (1000, 7), (1001, 5))),
        (4, message((1, 1), (2, 1), (3, 20), (4, line), (4, line))),
        (4, message((1, 2), (2, 1), (1000, 1), (1001, 7))),
        (5, message((1, 1), (2, 5), (3, 3), (4, 5))),
        *((6, text) for text in strings))
    yield plain
    yield plain + message((1000, message((1, 1), (2, 2), (9, 1), (11, message((1, 1), (2, 3))),
                                         (12, message((1, 7), (2, 3))))))
    events = message((1, b"\5\7"), (2, b"\0\0"), (3, b"\1\0"), (4, b"\1\2"), (5, b"\0\3"),
                     (6, b"\0\2"))
    yield plain + message((1000, message((1, 1), (2, 2), (31, 1))), (1001, events))
