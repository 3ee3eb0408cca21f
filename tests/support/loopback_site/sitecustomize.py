"""Python imports this at start-up in each process that a test starts. See ../loopback.py."""

import importlib.util
import os

_path = os.path.join(os.path.dirname(os.path.dirname(__file__)), "loopback.py")
_spec = importlib.util.spec_from_file_location("loopback", _path)
_loopback = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(_loopback)
_loopback.install()
