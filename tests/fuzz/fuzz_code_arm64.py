from harness.unwind.untabled import code_seeds


def seeds():
    yield from code_seeds("--target=aarch64-linux-gnu")
