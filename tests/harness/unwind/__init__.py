"""Programs that are awkward to unwind, and checks of their stacks."""
