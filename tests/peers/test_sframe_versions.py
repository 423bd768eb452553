"""Each version of .sframe, as the release of binutils that brought it writes it."""

import pytest

from harness.conda import conda_prefix
from harness.unwind.described import check_sframe


@pytest.mark.parametrize("release, version", [("2.43", 2), ("2.45", 2), ("2.46", 3)])
def test_sframe_agrees_with_dwarf(tmp_path, release, version):
    prefix = conda_prefix(f"binutils-{release}", f"binutils_impl_linux-64={release}")
    tools = prefix / "x86_64-conda-linux-gnu/bin"
    assert check_sframe(tmp_path, f"-B{tools}", "-Wl,--sysroot=/") == version
