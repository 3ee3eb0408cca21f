"""Documents on standard output."""

import json
import os
import select
import signal
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

from gcd.cli.arguments.options import Format
from gcd.cli.render.output import print_document
from gcd.policy.json_schema import json_schema
from gcd.sandbox import binaries

TEXTS = [
    *("yes", "no", "n", "Y", "on", "On", "OFF", "true", "False", "null", "~", "", "=", "<<"),
    *("0123", "010", "0o17", "0x1f", "0b1", "1e3", "1_0", "+1", "-_1", ".5", "1.10", ".inf"),
    *("12:30", "1:2:3.4", "2026-03-01", "2026-03-01T10:30:00Z", "2026-3-1 10:30:00"),
    *("a: b", "a #b", "- a", "---", "*", "? a", " a ", "it's", "a\nb", "1\n", "word  " * 300),
    *("\x1b[2J", "é", "\x85", "\u2028", "\u202e", "\N{PILE OF POO}"),
]
SHARED = {"z": 1.5, "small": 1e-07, "count": -3, "a": None, "none": {}}
DOCUMENT = {"things": [dict.fromkeys(TEXTS, True), TEXTS, SHARED, SHARED], "skipped": []}


@pytest.mark.parametrize("version", [(1, 1), (1, 2)])
def test_text_stays_text_in_either_yaml(version, capsys):
    print_document(DOCUMENT, Format.YAML)
    printed = capsys.readouterr().out
    reader = YAML(typ="safe", pure=True)
    reader.version = version
    assert reader.load(printed) == DOCUMENT
    assert "\x1b" not in printed and "&" not in printed and printed.isascii()


def test_kubectl_reads_what_was_meant(capsys):
    body = {"apiVersion": "example.com/v1", "kind": "Sample", "metadata": {"name": "sample"}}
    print_document(body | {"spec": DOCUMENT}, Format.YAML)
    command = [binaries.tool("kubectl"), "label", "--local", "-f", "-", "-o", "json", "a=b"]
    done = subprocess.run(command, input=capsys.readouterr().out, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["spec"] == DOCUMENT


@pytest.mark.parametrize("user", ["no", "12:30", "0123", "2026-03-01"])
def test_a_user_in_rbac_stays_text(user, offline_gcd):
    reader = YAML(typ="safe", pure=True)
    reader.version = (1, 1)
    bodies = reader.load_all(offline_gcd.run("rbac", "--user", user, {"policies": []}).stdout)
    assert {each["name"] for body in bodies for each in body.get("subjects", ())} == {user}


@pytest.mark.skipif(sys.platform != "linux", reason="it sets the size of a pipe")
def test_an_interrupted_write_loses_nothing_where_python_is_unbuffered():
    command = [sys.executable, "-u", "-m", "gcd", "schema"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, pipesize=4096) as process:
        select.select([process.stdout], [], [])  # the write has begun, and doesn't fit
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        process.send_signal(signal.SIGCONT)
        printed = process.stdout.read()
    assert len(printed) > 2 * 4096
    assert json.loads(printed) == json_schema()
