"""Running gcd as on a host that is set up badly."""

import os
import tempfile
from pathlib import Path

from tests.support import loopback

GUARD = os.path.join(loopback.SITE, "sitecustomize.py")


def on_a_host(gcd, *, clock=0, open_files=None):
    """The environment for a process whose clock is off by some seconds, or that has few files."""
    lines = ["import resource, time", f"time.time = lambda real=time.time: real() + {clock}"]
    # This sitecustomize takes the place of the one that installs the guard.
    lines.append(f"import runpy; runpy.run_path({GUARD!r})")
    if open_files:
        lines.append(f"resource.setrlimit(resource.RLIMIT_NOFILE, {open_files})")
    folder = tempfile.mkdtemp(dir=gcd.folder)
    Path(folder, "sitecustomize.py").write_text("\n".join(lines))
    return {"PYTHONPATH": os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))}
