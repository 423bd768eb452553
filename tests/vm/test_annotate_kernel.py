"""kprof annotate on the kernel's own code."""

import re


def test_kernel_code_comes_from_kcore(vm, kprof, tmp_path):
    vm.put_library("libcapstone.so.?")
    vm.run("kprof -q -o /tmp/dd.pb.zst -- dd if=/dev/zero of=/dev/null bs=1M count=500")
    recording = tmp_path / "dd.pb.zst"
    recording.write_bytes(vm.get("/tmp/dd.pb.zst"))
    total = kprof("report", recording).folded.count("ksys_read_[k]")

    live = vm.run("kprof annotate ksys_read /tmp/dd.pb.zst --all").stdout
    assert live.startswith(f"ksys_read: {total:,} samples") and "from /proc/kcore" in live
    assert float(re.search(r"([\d.]+)% .* (?:callq|bl) .*<vfs_read>", live)[1]) > 50
    starts = dict(line.split()[::-2] for line in
                  vm.run("grep -E ' (_stext|ksys_read)$' /proc/kallsyms").stdout.splitlines())
    first = re.search(r"INSTRUCTION\n.{28} *([0-9a-f]+)", live)[1]
    assert int(first, 16) == int(starts["ksys_read"], 16) - int(starts["_stext"], 16)

    # This host runs another kernel, whose code must not be shown.
    refused = kprof("annotate", "ksys_read", recording, status=1)
    assert "build ID" in refused.stderr and "vfs_read" not in refused.stdout
