import gzip

TEXT = ("# rate: 99\napp;main;put_[i];write_[k] 12\r\n"
        "app;[truncated];run_[j] 0.25\njob 3 1.5e+06\n")


def seeds():
    yield TEXT
    yield TEXT.encode("utf-16")
    yield gzip.compress(TEXT.encode(), mtime=0)
    # A zstd frame of one raw block.
    yield b"\x28\xb5\x2f\xfd\x20\x06\x31\0\0a;b 1\n"
