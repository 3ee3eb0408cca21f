"""`gcd demo`, as its users run it."""

import os
import re
import signal
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from gcd.cli.main import main
from gcd.sandbox.demo import lifetime, stage
from gcd.sandbox.demo.scenes import SCENES
from gcd.sandbox.processes import Child, is_listening, reserved_port
from gcd.sandbox.waiting import wait_until


@pytest.fixture
def scratch(tmp_path, offline_gcd):
    """Where the demo keeps its files."""
    folder = offline_gcd.env["TMPDIR"] = tmp_path / "scratch"
    folder.mkdir()
    return folder


def port_of(kubeconfig):
    return int(re.search(r"127\.0\.0\.1:(\d+)", Path(kubeconfig).read_text())[1])


def run_here(monkeypatch, *words):
    monkeypatch.setattr(sys, "argv", ["gcd", "demo", *words])
    with pytest.raises(SystemExit) as ended:
        main()
    return ended.value.code


@pytest.mark.timeout(600)
def test_the_whole_demo_ignores_the_settings_of_its_user(offline_gcd, scratch, tmp_path):
    kubeconfig = tmp_path / "kubeconfig"
    kubeconfig.write_text("not: [a kubeconfig")
    with reserved_port() as closed:
        settings = {
            "KUBECONFIG": kubeconfig,
            "GCD_CONFIG": tmp_path / "missing.yaml",
            "AWS_PROFILE": "no-such-profile",
            "AWS_ENDPOINT_URL_EC2": f"http://127.0.0.1:{closed}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": "no-such-protocol",
        }
        done = offline_gcd.run("demo", env=settings, timeout=540)

    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stdout
    assert "6 of 6 went as expected" in done.stdout
    titles = re.findall(r"^== \d/6 (\w+)", done.stdout, re.MULTILINE)
    assert titles == ["Karpenter", "Intel", "Kaiwo", "Flyte", "ARC", "Preview"]
    assert (done.stdout.count("$ gcd doctor"), done.stdout.count("Stand-ins:")) == (5, 6)
    assert re.search(r"restored +PersistentVolumeClaim/\S+ with its data", done.stdout)
    assert done.stdout.isascii()
    assert "\x1b" not in done.stdout
    assert kubeconfig.read_text() == "not: [a kubeconfig"
    assert list(scratch.iterdir()) == list((offline_gcd.folder / "home").iterdir()) == []


def test_keep_leaves_the_plane_up_until_it_is_stopped(offline_gcd, scratch):
    done = offline_gcd.run("demo", "intel", "--keep")
    pid = int(re.search(r"^  kill (\d+)$", done.stdout, re.MULTILINE)[1])
    try:
        assert done.returncode == 0, done.stdout
        kubeconfig = re.search(r"export KUBECONFIG=(\S+)", done.stdout)[1]
        port = port_of(kubeconfig)
        findings = offline_gcd.json("doctor", "--interval=0", kubeconfig=kubeconfig)["items"]
        assert [finding["check"] for finding in findings] == ["webhook-path"]
    finally:
        os.kill(pid, signal.SIGTERM)
    wait_until(lambda: not any(scratch.iterdir()), what="its files to go")
    assert not is_listening(port)


@pytest.mark.parametrize("flags", [[], ["--keep"]])
def test_ctrl_c_cleans_up(scratch, tmp_path, flags):
    command = [sys.executable, "-m", "gcd", "demo", "flyte", *flags]
    demo = Child(command, tmp_path / "log", env={**os.environ, "TMPDIR": str(scratch)})
    try:
        demo.wait_for(lambda: any(scratch.glob("*/kube-apiserver-*.log")), "the API server")
        port = port_of(next(scratch.glob("*/kubeconfig")))
        demo.wait_for(lambda: is_listening(port), "the API server to listen")
        demo.signal(signal.SIGINT)
        assert demo.wait() == 130
    finally:
        with suppress(Exception):
            demo.stop()
    assert "Traceback" not in demo.log()
    assert (list(scratch.iterdir()), is_listening(port)) == ([], False)


def test_an_outcome_that_is_not_seen_fails_the_demo(monkeypatch, capsys):
    def play(given):
        given.good("It is there.", lambda: given.api.exists("v1", "Namespace", "nowhere"))

    monkeypatch.setitem(SCENES, "flyte", replace(SCENES["flyte"], play=play))
    monkeypatch.setattr(stage, "PATIENCE", 0.1)
    monkeypatch.setattr(lifetime, "end_in_order", lambda: None)
    assert run_here(monkeypatch, "flyte") == 1
    shown = capsys.readouterr().out
    assert "[FAILED] this was not seen in 0.1 s: It is there." in shown
    assert "[ok]" not in shown


def test_a_wrong_scene_and_a_missing_extra(monkeypatch, capsys):
    assert run_here(monkeypatch, "flite") == 2
    assert "did you mean flyte?" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "moto", None)
    assert run_here(monkeypatch) == 1
    assert "pip install 'kube-gcd[demo]'" in capsys.readouterr().err
