"""`gcd version`, `gcd help` and `gcd completion`."""

import os
import subprocess
import sys
from pathlib import Path

from gcd import __version__


def test_version_and_help_are_commands_too(offline_gcd):
    def printed(*words):
        return offline_gcd.run(*words, kubeconfig=False).stdout

    assert printed("version") == f"gcd {__version__}\n"
    assert "approve" in printed("help")
    assert "--owner" in printed("help", "approve")
    assert offline_gcd.run("help", "nosuch", kubeconfig=False).returncode == 2


def test_help_shows_a_value_only_for_a_flag_that_takes_one(offline_gcd):
    def after(flag, *command):
        printed = offline_gcd.run(*command, "--help", kubeconfig=False).stdout
        assert "bool" not in printed.lower()
        return printed.partition(f" {flag} ")[2].split()[0]

    assert after("--version") == "Print"
    assert after("--after-grace", "plan") == "Show"
    assert after("--policy", "plan") == "POLICY"


def test_bash_completes_a_command():
    script = """
        source <(gcd completion bash)
        COMP_WORDS=(gcd appr) COMP_CWORD=1
        _gcd_completion gcd
        echo "${COMPREPLY[@]}"
    """
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-c", script], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.stdout == "approve\n"
