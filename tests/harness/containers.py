"""Programs that run as a container's do."""

from .process import run, wait_for, wait_for_cpu


def stored_from_container(kprof, spawn, program, *args):
    """The stacks that the agent stores of a program that prints "ready" and then keeps busy.

    It runs under another name, from a file that is only in its own mount namespace, and as PID 1.
    """
    inner = kprof.folder / "inner"
    inner.mkdir()
    script = 'mount -t tmpfs none "$0" && cp "$1" "$0/app" && shift && exec "$0/app" "$@"'
    target = spawn("unshare", "--mount", "--pid", "--fork", "sh", "-c", script, inner, program,
                   *args, ready="ready")
    pid = int(run("pgrep", "-P", target.pid).stdout)
    agent = kprof.start("agent", "--store", "store", "-F", 499, "-p", pid)
    wait_for(agent.is_sampling, "the agent to start")
    wait_for_cpu(pid, 0.3)
    agent.stop()
    return kprof("report", "store").folded
