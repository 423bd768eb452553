"""The README's two commands, each on a Debian that has nothing installed."""

import re

from harness import ROOT


def follow_readme(root, command):
    assert f"\n    {command} " in (ROOT / "README.md").read_text()
    done = root.run(command, status=None)
    print(done.stdout, done.stderr)
    assert done.returncode == 0
    assert {path.lstat().st_uid for path in (root.tree / "build").rglob("*")} == \
        {root.tree.stat().st_uid}
    return done.stdout


def test_demo(fresh_root):
    shown = follow_readme(fresh_root, "sudo scripts/demo.sh")
    assert re.search(r"^TarFile\.add \(tarfile\.py\)$.*^\w*write$.*^ksys_write_\[k\]", shown,
                     re.M | re.S)
    assert " of resident)" in shown and "[truncated]" not in shown
    assert (fresh_root.tree / "build/demo/run.html").stat().st_size


def test_suite(fresh_root):
    assert re.search(r"^[1-9]\d* passed, 0 failed$",
                     follow_readme(fresh_root, "sudo scripts/test.sh"), re.M)
