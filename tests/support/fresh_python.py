"""Running a script in another Python, which shares no imports and no hash seed with the test."""

import os
import subprocess
import sys

from tests.support.deploying import ROOT


def printed_by(script):
    environment = os.environ | {"PYTHONHASHSEED": "1", "PYTHONUTF8": "1"}
    command = [sys.executable, "-c", script]
    return subprocess.check_output(command, cwd=ROOT, env=environment, encoding="utf-8")
