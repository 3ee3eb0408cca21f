"""What is shipped works outside the checkout. Dependencies are borrowed from this environment."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from gcd import __version__
from tests.support import loopback
from tests.support.deploying import ROOT

PIP_INSTALL = ("install", "--no-deps", "--no-index", "--no-compile", "--ignore-installed")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def files(package):
    found = (path for path in package.rglob("*") if "__pycache__" not in path.parts)
    return {path.relative_to(package) for path in found if path.is_file()}


@pytest.fixture(autouse=True)
def no_checkout_on_the_path(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", loopback.SITE)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "bin", site


def install_and_try(environment, *source):
    programs, site = environment
    shutil.rmtree(site / "gcd", ignore_errors=True)
    run(programs / "python", "-m", "pip", *PIP_INSTALL, *source, cwd=programs)
    assert files(site / "gcd") == files(ROOT / "gcd")
    where = run(programs / "python", "-c", "import gcd; print(gcd.__file__)", cwd=programs).stdout
    assert Path(where.strip()).is_relative_to(site)
    assert run(programs / "gcd", "--version", cwd=programs).stdout == f"gcd {__version__}\n"
    assert "flyte" in run(programs / "kubectl-gcd", "presets", cwd=programs).stdout


def test_the_wheel_builds_from_what_the_dockerfile_copies(environment, tmp_path):
    copies = [line.split() for line in (ROOT / "Dockerfile").read_text().splitlines()]
    names = [n for w in copies if w[:1] == ["COPY"] and w[1][:2] != "--" for n in w[1:-1]]
    assert {f"!{name}" for name in names} <= set((ROOT / ".dockerignore").read_text().split())
    for name in names:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, tmp_path / name)
        else:
            shutil.copy(ROOT / name, tmp_path)
    run(sys.executable, "-m", "build", "--no-isolation", cwd=tmp_path)
    install_and_try(environment, *tmp_path.glob("dist/*.whl"))


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_pip_installs_from_git(environment, tmp_path):
    env = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull}
    run("git", "init", tmp_path, env=env)
    git = ("git", "--git-dir", tmp_path / ".git", "--work-tree", ROOT)
    run(*git, "add", ".", cwd=ROOT, env=env)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    run(*git, *author, "commit", "-m", "Copy the checkout", cwd=ROOT, env=env)
    install_and_try(environment, "--no-build-isolation", f"git+{tmp_path.as_uri()}")


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_units():
    units = [path for path in ROOT.glob("systemd/*") if path.suffix in (".service", ".timer")]
    assert len(units) == 3
    # An unknown key is only a warning.
    assert "gcd" not in run("systemd-analyze", "verify", *units).stderr


def test_both_services_are_hardened_alike():
    def hardening(name):
        text = (ROOT / "systemd" / name).read_text()
        return text[text.index("User=") :].partition("[Install]")[0].strip()

    assert hardening("gcd.service") == hardening("gcd-once.service")
