import zlib
from pathlib import Path


def seeds():
    text = Path(__file__).with_suffix(".c").read_bytes()
    for level, strategy in (0, 0), (6, 0), (6, zlib.Z_FIXED), (6, zlib.Z_RLE):
        for data in text, b"ab" * 999:
            packer = zlib.compressobj(level, wbits=-15, strategy=strategy)
            yield packer.compress(data) + packer.flush()
