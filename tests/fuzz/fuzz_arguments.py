def seeds():
    yield b"\0-p1,2\0--duration=1.5s\0-C\x000,2-5\0-qo\0a.svg\0--unwind\0fp\0--\0ls"
    yield b"\x006.1.0-9-amd64\0#1 SMP Debian 1:6.1.27-1\0Ubuntu 6.2.0-39.40-generic 6.2.16"
