"""Several sources in one capture, each attached and detached while the others go on."""

from harness import run
from harness.paths import BUILD, ROOT, WORKLOADS


def test_only_attached_sources_give_samples(tmp_path):
    program = tmp_path / "toggle_sources"
    run("gcc", "-O1", "-D_GNU_SOURCE", "-Iuser", "-Iinclude", "-Wl,--gc-sections",
        WORKLOADS / "capture/toggle_sources.c", BUILD / "core.a", "-lbpf", "-lelf", "-lxxhash",
        "-o", program, cwd=ROOT)
    choices = ["111", "001", "000", "010", "100", "111"]  # event, waits, clock
    lines = run(program, *choices).stdout.splitlines()
    assert len(lines) == len(choices)
    for choice, line in zip(choices, lines):
        clock, waits, faults, blocked_ms = map(int, line.split())
        assert clock > 20 if choice[2] == "1" else clock == 0
        assert waits and 190 < blocked_ms < 380 if choice[1] == "1" else waits == blocked_ms == 0
        assert 100 <= faults < 1000 if choice[0] == "1" else faults == 0
