"""gdb_stub.py DISPUTES PAGES: shows gdb one recorded stop at a time, over its remote protocol."""

import json
import os
import struct
import sys

PAGE_BYTES = 4096
KEPT_PAGE_BYTES = 8 + PAGE_BYTES
FIXED_ANSWERS = {"?": "S05", "qSupported": "PacketSize=8000", "QStartNoAckMode": "OK"}


class Stop:
    def __init__(self, dispute, pages_fd):
        kept = os.pread(pages_fd, dispute["page_count"] * KEPT_PAGE_BYTES,
                        dispute["first_page"] * KEPT_PAGE_BYTES)
        self.regs = struct.pack("<17Q", *dispute["regs"])
        self.pages = {struct.unpack_from("<Q", kept, at)[0]: kept[at + 8:at + KEPT_PAGE_BYTES]
                      for at in range(0, len(kept), KEPT_PAGE_BYTES)}

    def read(self, address, size):
        offset = address % PAGE_BYTES
        return self.pages.get(address - offset, b"")[offset:offset + size]


def packets():
    pending = b""
    while chunk := os.read(0, 4096):
        pending += chunk
        while 0 <= (end := pending.find(b"#")) < len(pending) - 2:
            yield pending[pending.index(b"$") + 1:end].decode("latin-1")
            pending = pending[end + 3:]


def main(disputes_path, pages_path):
    with open(disputes_path) as file:
        disputes = json.load(file)
    pages_fd = os.open(pages_path, os.O_RDONLY)
    stop = Stop(disputes[0], pages_fd)
    for packet in packets():
        if packet == "g":
            answer = stop.regs.hex()
        elif packet.startswith("m"):
            answer = stop.read(*(int(part, 16) for part in packet[1:].split(","))).hex() or "E01"
        elif packet.startswith("Qstop:"):
            stop, answer = Stop(disputes[int(packet[6:])], pages_fd), "OK"
        else:
            answer = FIXED_ANSWERS.get(packet.partition(":")[0], "")
        os.write(1, f"+${answer}#{sum(answer.encode()) % 256:02x}".encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
