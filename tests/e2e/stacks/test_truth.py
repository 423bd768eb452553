"""A short part of `make test-truth`: stacks at random stops, against libdwfl, gdb and stepping."""

import pytest

from harness.truth import check

STOPS = 200


def score_of(name, folder, **options):
    return check(name, folder, STOPS, **options)


@pytest.mark.parametrize("name", ["openssl-gcm", "openssl-digests", "xz", "zstd", "gcc", "c++",
                                  "python", "perl", "go-crypto"])
def test_whole_stacks_are_true(name, tmp_path):
    # gdb finishes only about four in five of Go's stacks, so as many take more stops.
    score = check(name, tmp_path, STOPS * 3 // 2 if name == "go-crypto" else STOPS)
    # The first samples of a large stack are cut until userspace has answered, however late that is.
    assert score.holds(least_finished=0.9), score.explain()
    assert score.counts["by_gdb"] > 0.8 * STOPS


def test_code_without_tables_has_the_callers_that_stepping_saw(tmp_path):
    score = score_of("musl-static", tmp_path)
    assert not score.counts["wrong"], score.explain()
    assert min(score.counts["stepped"], score.counts["whole"]) > 0.9 * STOPS, score.explain()


def test_check_sees_the_callers_that_frame_pointers_skip(tmp_path):
    score = score_of("go-crypto", tmp_path, unwind="fp")
    assert score.counts["wrong"] and not score.holds(least_finished=0.01)
