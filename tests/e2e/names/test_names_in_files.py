"""Running programs get their true names, however they were linked and whatever befalls the file."""

import re

import pytest

from harness import build_workload, run
from harness.elf_files import by_build_id, code_of, put, split

SECONDS = 0.08


def plugin(hot, *flags):
    return build_workload("names/plugin.c", "-shared", "-fPIC", f"-DHOT={hot}", *flags,
                          name="plugin.so")


def record_all(kprof, commands, *options, **run_options):
    """One recording of several commands in turn."""
    script = " && ".join(" ".join(map(str, command)) for command in commands)
    return kprof.record("-U", *options, "--", "sh", "-c", script, **run_options)


def of(result, process):
    return result.folded.where(lambda stack: stack[0] == process)


def test_every_way_of_linking_gives_the_name_that_nm_gives(kprof):
    ways = {f"{linker}{mode}": build_workload("hot.c", f"-fuse-ld={linker}", mode,
                                              name=f"{linker}{mode}")
            for linker in ("bfd", "gold", "lld") for mode in ("-pie", "-no-pie")}
    ways["static"] = build_workload("hot.c", "-static", name="static")
    ways["m32"] = build_workload("hot.c", "-m32", "-fno-omit-frame-pointer", name="m32")
    result = record_all(kprof, [(program, SECONDS) for program in ways.values()])
    for name in ways:
        assert of(result, name).self_share("main", "hot") > 0.6, name


def test_odd_segments_are_named_live_and_from_the_debug_file_alone(kprof, tmp_path):
    far = build_workload("names/changes.c", "-DFAR_SEGMENT", "-no-pie",
                         "-Wl,--section-start=.far=0x10000000")
    library = plugin("shifted", "-Wl,-Ttext-segment=0x5000000")
    assert run("readelf", "-lW", far).stdout.count("R E") == 2
    files = [split(far, tmp_path / "far", by_build_id(far, tmp_path / "debug")),
             split(library, tmp_path / "lib.so", by_build_id(library, tmp_path / "debug"))]
    commands = [(files[0], "plain", SECONDS),
                (build_workload("names/plugin_host.c"), SECONDS, files[1])]
    live = record_all(kprof, commands, "--debug-dir", "debug")
    record_all(kprof, commands, "-o", "run.pb.zst")
    for file in files:
        file.unlink()
    for result in live, kprof("report", "-U", "--debug-dir", "debug", "run.pb.zst"):
        assert of(result, "far").self_share("main", "spinner") > 0.6
        assert of(result, "plugin_host").self_share("work", "shifted") > 0.6


def test_file_at_two_addresses_is_read_once(kprof, tmp_path):
    library = split(plugin("shared"), tmp_path / "lib.so", tmp_path / "lib.so.debug")
    command = (build_workload("names/plugin_host.c"), SECONDS, library)
    result = record_all(kprof, [command, command], "-v", "--pids")
    assert len(set(re.findall(r"work is at (\w+)", result.stderr))) == 2
    assert len({stack[0] for stack in result.folded.ending("first", "run_plugin", "work",
                                                           "shared").stacks}) == 2
    assert result.stderr.count("lib.so.debug") == 1


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_names_are_of_the_binary_that_runs(kprof, spawn, tmp_path, fate):
    path = put(build_workload("hot.c"), tmp_path / "with spaces/the program")
    target = spawn(path, ready="ready")
    path.unlink()
    if fate == "replaced":
        put(build_workload("names/changes.c"), path)
    result = kprof.record_pid(target.pid, "-U", cpu_seconds=SECONDS)
    assert result.folded.self_share("main", "hot") > 0.6


CONTAINERS = {
    "bind": "mount --bind inner outer && exec outer/program",
    "overlay": "mount -t overlay overlay -o lowerdir=inner:outer outer && exec outer/program",
    "chroot": "exec chroot inner /program",
}


@pytest.mark.parametrize("how", CONTAINERS)
def test_container_has_its_own_file_and_debug_file(kprof, spawn, tmp_path, how):
    program = build_workload("hot.c", "-static", name="static")
    inner = split(program, tmp_path / "inner/program", tmp_path / "inner/.debug/names")
    run("objcopy", f"--add-gnu-debuglink={tmp_path}/inner/.debug/names", inner)
    put(build_workload("names/changes.c"), tmp_path / "outer/program")
    target = spawn("unshare", "-m", "sh", "-c", CONTAINERS[how], cwd=tmp_path, ready="ready")
    result = kprof.record_pid(target.pid, "-U", cpu_seconds=SECONDS)
    assert result.folded.self_share("main", "hot") > 0.6


def test_link_in_a_container_does_not_lead_to_the_hosts_files(kprof, spawn, tmp_path):
    program = build_workload("hot.c", "-static", name="static")
    split(program, tmp_path / "root/program", tmp_path / "secret.debug")
    (tmp_path / "root/program.debug").symlink_to(tmp_path / "secret.debug")
    target = spawn("chroot", tmp_path / "root", "/program", ready="ready")
    result = kprof.record_pid(target.pid, "-U", cpu_seconds=SECONDS)
    assert result.folded.self_share(f"[program+{code_of(program, 'hot').start:#x}]") > 0.6
    assert result.stats["causes"]["stripped"]


def test_each_sample_has_the_name_of_its_time(kprof):
    host = (build_workload("names/plugin_host.c"), SECONDS, plugin("old"), plugin("new"))
    result = kprof.record("-U", "--", build_workload("names/changes.c"), "exec", SECONDS, *host)
    assert len(set(re.findall(r"work is at (\w+)", result.stderr))) == 1
    assert of(result, "changes").self_share("main", "spinner") > 0.6
    assert not of(result, "plugin_host").count("spinner")
    assert result.folded.count("first", "old") > 20 and result.folded.count("later", "new") > 20
    assert not result.folded.count("first", "new") and not result.folded.count("later", "old")


@pytest.mark.parametrize("mode", ["leader", "churn", "remap"])
def test_odd_address_space_is_named(kprof, spawn, mode):
    target = spawn(build_workload("names/changes.c"), mode, 600, ready="ready")
    result = kprof.record_pid(target.pid, "-U", cpu_seconds=2 * SECONDS)
    assert result.folded.self_share("spinner") > 0.4


def test_text_remapped_during_the_run_is_named(kprof):
    result = kprof.record("-U", "--", build_workload("names/changes.c"), "remap", SECONDS)
    assert result.folded.self_share("main", "spinner") > 0.6


def test_hot_stubs_and_the_vdso_are_named(kprof):
    flags = {"plain": ["-fcf-protection=none"], "marked": ["-fcf-protection", "-Wl,-z,ibtplt"]}
    programs = [build_workload("names/stubs.c", "-fno-builtin", *flags[name], name=name)
                for name in flags]
    result = record_all(kprof, [(program, 0.3) for program in programs])
    for name in flags:
        assert of(result, name).ending("main", "labs@plt").total
    assert result.folded.count("main", "clock_gettime", "__vdso_clock_gettime")
    assert not result.folded.count("main", "_init")


def test_go_is_named_alike_when_stripped(kprof):
    ways = {"whole": ("names/gopher.go",), "stripped": ("names/gopher.go", "-ldflags=-s -w"),
            "cgo": (["names/gopher.go", "names/gopher_cgo.go"], "-ldflags=-s -w")}
    result = record_all(kprof, [[build_workload(*ways[name], name=name)] for name in ways])
    for name in ways:
        assert of(result, name).self_share("main.main", "main.hot", "main.mix_[i]") > 0.4, name


def test_cxx_and_rust_are_readable(kprof):
    commands = [(build_workload("names/shapes.cc"), SECONDS),
                (build_workload("names/grid.rs", "-g", "-O"), 100_000_000)]
    result = record_all(kprof, commands)
    assert of(result, "shapes").self_share("main", "shapes::Grid<int>::fill",
                                           "shapes::(anonymous namespace)::hidden_[i]") > 0.5
    assert of(result, "grid").share("grid::main", re.compile(r"^<?grid::Grid<\w+>>?::fill$"),
                                    "grid::spin_[i]") > 0.5


def test_node_on_huge_pages_has_its_own_names(kprof, spawn):
    script = "console.log('ready'); for (;;) JSON.parse('[' + '1.5,'.repeat(9999) + '1]')"
    target = spawn("node", "--use-largepages=on", "-e", script, ready="ready")
    result = kprof.record_pid(target.pid, "-U", cpu_seconds=2 * SECONDS)
    assert result.folded.share(re.compile("^v8::internal::.*JsonPars")) > 0.4
