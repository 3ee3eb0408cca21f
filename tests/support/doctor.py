"""Helpers for the tests of doctor, link and migrate."""

import os
import subprocess
import sys

import pytest

from gcd.cli.main import main
from gcd.inspect.doctor.diagnose import diagnose
from gcd.inspect.doctor.examination import Options
from gcd.inspect.shell import Shell, join
from gcd.kube.connect import connect
from gcd.sandbox import binaries


async def examine(kubeconfig, **options):
    settings = {"interval": 0, "stuck_after": 0, "shell": Shell(str(kubeconfig)), **options}
    async with connect(str(kubeconfig)) as cluster:
        return await diagnose(cluster, Options(**settings))


def in_process(gcd, monkeypatch, capsys):
    """Make `gcd.run` run in this process: starting Python is most of a short command's time."""

    def run(*words, kubeconfig=None, config=None):
        flags = [f"--kubeconfig={kubeconfig or gcd.kubeconfig}"]
        flags += [f"--config={config}"] if config else []
        monkeypatch.setattr(sys, "argv", ["gcd", *words, *flags])
        with pytest.raises(SystemExit) as ended:
            main()
        return subprocess.CompletedProcess(words, ended.value.code, *capsys.readouterr())

    monkeypatch.setattr(gcd, "run", run)
    return gcd


def finding(report, check, name):
    (found,) = [each for each in report.findings if (each.check, each.name) == (check, name)]
    return found


def paste(fix, folder):
    """Run a fix as a person would, with the real kubectl."""
    prelude = (
        f'gcd() {{ {join(sys.executable, "-m", "gcd")} "$@"; }}\n'
        f'kubectl() {{ {join(str(binaries.tool("kubectl")))} "$@"; }}\n'
    )
    return subprocess.run(
        ["bash", "-c", prelude + fix],
        cwd=folder,
        env={**os.environ, "HOME": str(folder)},
        capture_output=True,
        text=True,
        timeout=120,
    )


def ghost(kind="Secret", name="ghost", api_version="v1"):
    """A reference to an owner that never was."""
    return {"apiVersion": api_version, "kind": kind, "name": name, "uid": os.urandom(16).hex()}
