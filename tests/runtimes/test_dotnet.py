""".NET's methods among the native frames, in each version that conda-forge has."""

import re
import signal
import subprocess

import pytest

from harness import Folded, Kprof, Processes, wait_for, wait_for_cpu
from harness.runtimes.dotnets import (ENV, VERSIONS, Dotnet, build_assembly, compiler, large_source,
                                      publish, publish_as_unknown_version)
from harness.vm import KERNELS, Vm

MANAGED = re.compile(r" \((.+\.dll|dynamic|Proxies)\)$")
SORT = re.compile(r"^System\.Collections\.Generic\.ArraySortHelper`1\.")
UNNAMED = "[unknown]_[j]"
SCENES = ["generic", "value_generic", "own_argument", "precompiled", "linq", "library_finally",
          "unwinding", "async", "finally", "catch", "filter", "stackalloc", "large_frame",
          "osr", "frameless", "deep", "callback", "reflection", "dynamic", "expression", "emitted",
          "plugin"]
# Here the trace leaves out the frames that the exception has passed, which are still on the stack.
UNWINDING = {"catch": "Shop.Parked.Catch (Parked.dll)",
             "unwinding": "System.Collections.Generic.List`1..ctor (System.Private.CoreLib.dll)"}
OPTIMISED = {"DOTNET_TieredCompilation": "0"}


@pytest.fixture(scope="module", params=VERSIONS)
def dotnet(request):
    return Dotnet.named(request.param)


def busy(*names):
    return [f"Shop.Busy.{name} (Busy.dll)" for name in names]


def managed(folded):
    """The stacks with only their managed frames, and the marks of gaps."""
    only = Folded()
    for stack, count in folded.stacks.items():
        only.stacks[tuple(frame for frame in stack
                          if MANAGED.search(frame) or frame in (UNNAMED, "[truncated]"))] += count
    return only


def record(kprof, *command, options=(), **env):
    """Profiles a command, whose own output becomes `printed`."""
    result = kprof.record("-F", 499, "-U", "--no-inline", "-o", "out.folded", *options, "--",
                          *command, env={**ENV, **env})
    result.printed, result.stdout = result.stdout, (kprof.folder / "out.folded").read_text()
    return result


def assert_frameless_is_whole(folded):
    spinning = managed(folded).through(*busy("Spin"))
    assert spinning.total > 50
    assert set(spinning.stacks) == {tuple(busy("Main", "Frameless", "Wrapper", "Spin"))}


@pytest.fixture(scope="module", params=[{}, {**OPTIMISED, "DOTNET_ReadyToRun": "0"}],
                ids=["default", "optimised"])
def parked(dotnet, request, tmp_path_factory):
    """For each scene, .NET's own trace and kprof's stack."""
    kprof = Kprof(tmp_path_factory.mktemp("parked"))
    with Processes() as processes:
        target = processes.start(*dotnet.command("Parked.cs"), env={**ENV, **request.param},
                                 stdout=subprocess.PIPE, text=True)
        lines = iter(target.stdout.readline, "ready\n")
        traces = {scene: trace.rstrip().split(";")
                  for scene, trace in (line.split(" ", 1) for line in lines)}
        folded = kprof.record("--wall", "-U", "--no-inline", "--threads", "-p", target.pid, "-d",
                              0.3).folded
    assert list(traces) == SCENES
    return {scene: (trace, folded.where(lambda stack, name=scene: stack[1].startswith(f"{name}/")))
            for scene, trace in traces.items()}


def own_frames(frames):
    """From the program's first frame to Park. Some versions hide a thread's start."""
    own = [index for index, frame in enumerate(frames) if frame.startswith("Shop.")]
    assert frames[own[-1]] == "Shop.Parked.Park (Parked.dll)"
    return list(frames[own[0]:own[-1] + 1])


@pytest.mark.parametrize("scene", [scene for scene in SCENES if scene not in UNWINDING])
def test_parked_thread_is_as_in_the_runtime_s_own_trace(parked, scene):
    trace, folded = parked[scene]
    stack, = managed(folded).stacks
    # The trace lists the declarations of native functions, where kprof has those themselves.
    declared = re.compile(r"Parked\.qsort |RuntimeMethodHandle\.InvokeMethod |__PInvoke")
    assert (own_frames([frame for frame in stack if not declared.search(frame)])
            == own_frames([frame for frame in trace if not declared.search(frame)]))
    assert not {UNNAMED, "[truncated]"} & set(stack)


@pytest.mark.parametrize("scene, handler", UNWINDING.items())
def test_handler_runs_above_the_frames_that_threw(parked, scene, handler):
    trace, folded = parked[scene]
    stack, = managed(folded).stacks
    frames = own_frames(stack)
    first, last = [index for index, frame in enumerate(frames) if frame == handler]
    assert frames[:first] + frames[last:] == own_frames(trace)
    assert "Shop.Parked.Throw (Parked.dll)" in frames[first:last]
    assert not {UNNAMED, "[truncated]"} & set(stack)


def test_native_frames_lie_between_a_caller_and_its_callback(parked):
    assert parked["callback"][1].share("start_thread", "Shop.Parked.CallBack (Parked.dll)",
                                       re.compile("qsort|msort"),
                                       "Shop.Parked.Compare (Parked.dll)") == 1


@pytest.mark.parametrize("env", [{}, OPTIMISED, {"DOTNET_EnableWriteXorExecute": "0"}],
                         ids=["tiered", "optimised", "one_mapping"])
def test_method_without_a_frame_pointer_keeps_its_caller(kprof, dotnet, env):
    assert_frameless_is_whole(record(kprof, *dotnet.command("Busy.cs", "frameless", 0.7),
                                     **env).folded)


def assert_calls_are_true(folded, *outer):
    """Each stack under Calls must be one that the program can have."""
    callers = ["Saves", "Allocates", "Switches", "TailCalls", "Cleans", "Shape`1.Area"]
    possible = [[], ["Round"], ["Round", "Store"], ["Round", "Leaf"],
                *(["Round", caller, *leaf] for caller in callers for leaf in ([], ["Leaf"]))]
    own = Folded()
    for stack, count in managed(folded).through(*busy("Calls")).stacks.items():
        if not set(busy(".cctor")) & set(stack):
            own.stacks[tuple(frame for frame in stack if not frame.startswith("System."))] += count
    assert own.total > 300
    true = own.where({(*outer, *busy("Calls", *rest)) for rest in possible}.__contains__)
    whole = own.where(lambda stack: not {UNNAMED, "[truncated]"} & set(stack))
    assert whole.stacks == true.stacks and whole.total >= 0.97 * own.total


@pytest.mark.parametrize("unwind", ["auto", "copy"])
@pytest.mark.parametrize("env", [{}, OPTIMISED, {"DOTNET_TC_BackgroundWorkerTimeoutMs": "0",
                                                 "DOTNET_TC_CallCounting": "0"}],
                         ids=["tiered", "optimised", "first_tier"])
def test_prologues_epilogues_and_stubs_lose_no_frame(kprof, dotnet, env, unwind):
    folded = record(kprof, *dotnet.command("Busy.cs", "calls", 1),
                    options=["-F", 999, "--unwind", unwind], **env).folded
    assert_calls_are_true(folded, *busy("Main"))
    assert folded.share("[truncated]") <= 0.02
    assert folded.ending(*busy("Round"), "call_stub (stub)").total
    barrier = folded.through("write_barrier (stub)").through(*busy("Calls"))
    assert barrier.total and barrier.ending(*busy("Store"), "write_barrier (stub)").total


def test_thread_that_the_collector_keeps_stopping_loses_no_frame(kprof, dotnet):
    folded = record(kprof, *dotnet.command("Busy.cs", "collects", 1.5), options=["-F", 999]).folded
    assert folded.count(re.compile(r"^System\.GC\.Collect ")) > 10
    assert_calls_are_true(folded, *busy("Main"))


def record_litter(kprof, *command, seconds=1, options=(), **env):
    """Also gives the stacks without the runtime's frames, as `shown`."""
    result = record(kprof, *command, "litters", seconds, options=["-o", "out.pb.zst", *options],
                    DOTNET_GCgen0size="400000", DOTNET_gcConcurrent="0", **env)
    result.shown = kprof("report", "--no-runtime", "-f", "folded", "out.pb.zst").folded
    return result


def assert_marks_take_the_runtime_s_own_times(kprof, *command):
    """Those are times by the clock. A compilation also has work outside the compiler."""
    result = record_litter(kprof, *command, options=["--wall"])
    paused, compiling = (float(word) * 1e6 for word in result.printed.split()[1:])
    main = result.shown.through(*busy("Main"))
    assert main.count(*busy("Litter"), "[GC]") > 0.5 * paused
    assert main.count("[GC]") == pytest.approx(paused, rel=0.25)
    assert main.count(*busy("Compile"), "[JIT compiler]") > 0.2 * compiling
    assert 0.5 * compiling < main.count("[JIT compiler]") < 1.25 * compiling
    spinning = main.through(*busy("Frameless", "Spin"))
    assert spinning.total and not spinning.count("[GC]")


def test_collection_and_compilation_are_marked(kprof, dotnet):
    assert_marks_take_the_runtime_s_own_times(kprof, *dotnet.command("Busy.cs"))


def test_collection_and_compilation_are_marked_in_a_single_file(kprof):
    program = publish(Dotnet.named(VERSIONS[-1]), "Busy.cs", kprof.folder / "app", "bundle")
    assert_marks_take_the_runtime_s_own_times(kprof, program)


def test_server_s_collector_is_marked_on_its_own_threads(kprof, dotnet):
    result = record_litter(kprof, *dotnet.command("Busy.cs"), seconds=3, DOTNET_gcServer="1")
    assert result.folded.count("start_thread", "[GC]") > 50
    assert result.shown.where(lambda stack: stack[1:] == ("[GC]",)).total > 50


def test_short_waits_have_their_methods(kprof, dotnet):
    folded = record(kprof, *dotnet.command("Busy.cs", "naps", 0.05), options=["--wall"]).folded
    assert folded.through(*busy("Main", "Naps")).share(
        "System.Threading.Thread.Sleep (System.Private.CoreLib.dll)") > 0.5


def test_shares_are_those_of_the_program_s_timers(kprof, dotnet):
    result = record(kprof, *dotnet.command("Busy.cs", "shares", 2), options=["-F", 999])
    seconds = [float(word) for word in result.printed.split()[1:]]
    spinning = result.folded.through(*busy("Shares", "Spin"))
    for frame, spent in zip(busy("Small", "Medium", "Large"), seconds, strict=True):
        assert spinning.share(frame) == pytest.approx(spent / sum(seconds), abs=0.03)


def test_stack_larger_than_any_copy_is_walked_in_bpf(kprof, spawn, dotnet):
    target = spawn(*dotnet.command("Busy.cs", "deep", 100), env={**ENV, **OPTIMISED}, ready="ready")
    folded = kprof.record_pid(target.pid, "-U", "-F", 499, cpu_seconds=2).folded
    outer = [frame for frame in max(managed(folded).stacks, key=len) if "<Main>" in frame]
    assert_calls_are_true(folded, *busy("Main"), *outer, *busy("Descend") * 300)
    sorting = managed(folded).ending(*busy("Compare", "Spin"))
    assert sorting.share(*busy("Main"), SORT) > 0.95


def test_exceptions_are_under_their_throwers(kprof, dotnet):
    folded = record(kprof, *dotnet.command("Busy.cs", "throws", 1)).folded
    for thrower in busy("Throw", "Dereference"):
        assert folded.share(*busy("Main", "Throws"), thrower) > 0.1
    assert folded.share("[truncated]") <= 0.02


def test_freed_dynamic_method_never_lends_its_name(kprof, spawn, dotnet):
    """kprof is held up, so that each address is used many times before it reads a name."""
    target = spawn(*dotnet.command("Busy.cs", "churn", 100), env=ENV, ready="ready")
    running = kprof.start_record("-U", "-F", 499, "-p", target.pid)
    for number in [signal.SIGCONT, signal.SIGSTOP] * 3 + [signal.SIGCONT]:
        running.process.send_signal(number)
        wait_for_cpu(target.pid, 0.15)
    result = running.stop()
    folded = managed(result.folded)
    assert result.stats["causes"]["dotnet_unreadable"] >= folded.count(UNNAMED)
    for caller, name in ("Even", "even (dynamic)"), ("Odd", "odd (dynamic)"):
        spinning = folded.through(*busy(caller, "Spin"))
        assert spinning.count(name) and spinning.count(UNNAMED)
        assert {stack[-2] for stack in spinning.stacks} <= {name, UNNAMED}
    assert folded.through(*busy("Spin")).share("[truncated]") < 0.2


def test_process_that_ends_before_it_is_read_is_counted(kprof, spawn, dotnet):
    target = spawn(*dotnet.command("Busy.cs", "calls", 100), env=ENV, ready="ready")
    running = kprof.start_record("-U", "-F", 499, "--unwind", "copy", "-p", target.pid)
    wait_for_cpu(target.pid, 0.1)
    running.process.send_signal(signal.SIGSTOP)
    wait_for_cpu(target.pid, 0.2)
    target.kill()
    target.wait()
    result = running.stop(signal.SIGCONT)
    assert result.stats["causes"]["runtime_frame"] >= result.folded.count("[truncated]") / 2 > 0
    assert result.stats["causes"]["dotnet_unreadable"] >= result.folded.count(UNNAMED) > 0


def test_compiler_is_whole_and_named(kprof):
    (kprof.folder / "large.cs").write_text(large_source(30))
    result = record(kprof, *compiler(), "-t:library", *Dotnet.named("8").references, "large.cs")
    frames = [(frame, count) for stack, count in managed(result.folded).stacks.items()
              for frame in stack]
    assert result.folded.share(re.compile(r"^Microsoft\.CodeAnalysis\.CSharp\.Binder\.")) > 0.1
    assert result.folded.share("[truncated]") <= 0.01
    assert (sum(count for frame, count in frames if frame == UNNAMED)
            <= 0.01 * sum(count for _, count in frames))


def test_program_with_its_own_runtime_is_read_in_a_container(kprof, dotnet, public_dir):
    """Its files are only in its own mount namespace, and it is another user's PID 1."""
    publish(dotnet, "Busy.cs", public_dir / "app")
    (public_dir / "inner").mkdir()
    script = ('cd "$0" && mount -t tmpfs none inner && cp -r app/* inner && '
              'exec setpriv --reuid 65534 --regid 65534 --clear-groups inner/Busy frameless 0.7')
    assert_frameless_is_whole(record(kprof, "unshare", "--mount", "--pid", "--fork", "--mount-proc",
                                     "sh", "-c", script, public_dir).folded)


@pytest.mark.parametrize("form", ["bundle", "compressed"])
def test_single_file_program_is_read(kprof, form):
    program = publish(Dotnet.named(VERSIONS[-1]), "Busy.cs", kprof.folder / "app", form)
    folded = record(kprof, program, "deep", 1).folded
    assert folded.count(*busy("Main"), SORT, *busy("Compare", "Spin")) > 30
    assert folded.share("[truncated]") <= 0.05


def test_brief_processes_are_named(kprof, dotnet):
    script = 'for i in 1 2 3 4; do "$@"; done'
    folded = record(kprof, "sh", "-c", script, "sh",
                    *dotnet.command("Busy.cs", "frameless", 0.1)).folded
    assert folded.count(*busy("Main", "Frameless", "Wrapper", "Spin")) > 100


def test_agent_stores_the_frames(kprof, spawn, dotnet):
    target = spawn(*dotnet.command("Busy.cs", "frameless", 100), env=ENV, ready="ready")
    agent = kprof.start("agent", "--store", "store", "-F", 499, "-p", target.pid)
    wait_for(agent.is_sampling, "the agent to start")
    wait_for_cpu(target.pid, 0.3)
    agent.stop()
    assert_frameless_is_whole(kprof("report", "-f", "folded", "store").folded)


def test_top_shows_the_methods(kprof, spawn, dotnet):
    target = spawn(*dotnet.command("Busy.cs", "frameless", 100), env=ENV, ready="ready")
    assert "Shop.Busy.Spin (Busy.dll)" in kprof("top", "-p", target.pid, "-d", 1).stdout


def test_unknown_version_gets_native_frames_and_a_note(kprof):
    program = publish_as_unknown_version("Busy.cs", kprof.folder / "app")
    result = record(kprof, program, "frameless", 0.3)
    assert result.folded.count(UNNAMED) > 50 and not result.folded.count(MANAGED)
    assert result.stats["causes"]["dotnet_unsupported"] > 50
    assert ".NET 8 to 10 on x86-64: .NET 7" in result.stderr


@pytest.mark.parametrize("kernel", KERNELS)
def test_each_kernel_walks_a_deep_stack(kernel):
    dotnet = Dotnet.named(VERSIONS[-1])
    needed = re.compile(r"lib(coreclr|clrjit|hostpolicy|System\.Native)\.so|.*\.json|"
                        r"(System\.(Private\.CoreLib|Console|Runtime(\.InteropServices)?|Threading|"
                        r"Text\.Encoding\.Extensions|Collections|Memory)|.*Win32.Primitives)\.dll")
    with Vm(kernel) as vm:
        for path in (dotnet.program, *dotnet.root.glob("host/fxr/*/*.so"),
                     build_assembly("Busy.cs").parent,
                     *(path for path in dotnet.framework.iterdir() if needed.fullmatch(path.name))):
            vm.put(path)
        for name in "stdc++.so.6", "gcc_s.so.1", "dl.so.2", "pthread.so.0", "rt.so.1", "m.so.6":
            vm.put_library(f"lib{name}")
        pid = vm.start("env", *(f"{name}={value}" for name, value in {**ENV, **OPTIMISED}.items()),
                       *dotnet.command("Busy.cs", "deep", 1000), log="/tmp/log")
        wait_for(lambda: "ready" in vm.run("cat /tmp/log").stdout, ".NET to start", timeout=300)
        deep = managed(vm.record("-U", "-F", 49, "-d", 6, "-p", pid).folded)
        assert deep.count(*busy("Main"), *busy("Descend") * 300) > 20
        assert not vm.kernel_fault
