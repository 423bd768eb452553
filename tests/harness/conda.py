"""Programs from conda-forge, installed into the cache. Only tests outside CI may use them."""

import shutil

from .debian import locked
from .paths import CACHE
from .process import run


def conda_prefix(name, *specs):
    """A folder that holds these packages: conda_prefix("nodejs-22", "nodejs=22") / "bin/node".

    It is made again if the list has changed, or if an earlier attempt was interrupted.
    """
    prefix = CACHE / "conda" / name
    receipt, wanted = prefix / "kprof-specs", " ".join(specs)
    with locked(prefix):
        if not receipt.exists() or receipt.read_text() != wanted:
            assert shutil.which("micromamba"), "this needs micromamba, for conda-forge's packages"
            shutil.rmtree(prefix, ignore_errors=True)
            run("micromamba", "create", "-y", "-p", prefix, "--override-channels", "-c",
                "conda-forge", *specs, timeout=1800)
            receipt.write_text(wanted)
    return prefix
