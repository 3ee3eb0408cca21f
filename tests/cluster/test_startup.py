import os
import signal
import socket

import pytest

from tests.support.deploying import ELECTED, cache, caches
from tests.support.host import on_a_host

SETTINGS = {**ELECTED, "policies": [caches("nowhere")]}


def only_line(done):
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert line.startswith("gcd: ")
    return line


def test_a_missing_kubeconfig_gives_one_line(gcd, tmp_path):
    done = gcd.run("run", SETTINGS, kubeconfig=tmp_path / "absent")
    assert "absent" in only_line(done)


def test_an_unreachable_server_gives_one_line(plane, gcd):
    server = f"https://127.0.0.1:{gcd.free_port()}"
    done = gcd.run("run", SETTINGS, kubeconfig=plane.write_kubeconfig(server=server))
    assert server in only_line(done)


def test_a_server_that_forbids_everything_gives_one_line(gcd, proxy):
    proxy.on().fail(403)
    assert "403" in only_line(gcd.run("run", SETTINGS, kubeconfig=proxy.kubeconfig))


def test_a_busy_port_gives_one_line(gcd):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        done = gcd.run("run", {**SETTINGS, "http": {"listen": address}})
    assert f"can't listen on {address}" in only_line(done)


def test_once_without_rights_names_the_lease(plane, gcd):
    nobody = plane.write_kubeconfig(token=plane.new_user().token)
    done = gcd.run("run", "--once", SETTINGS, kubeconfig=nobody)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("gcd: can't use the Lease")
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("path", ["/apis?", ".*/configmaps.*"], ids=["discovery", "listing"])
def test_sigterm_ends_a_start_that_hangs(gcd, proxy, path):
    stuck = proxy.on("GET", path).hang()
    daemon = gcd.start(SETTINGS, kubeconfig=proxy.kubeconfig, ready=False)
    stuck.wait_hit()
    daemon.signal(signal.SIGHUP)
    assert daemon.stop(timeout=20) == 0
    assert "Traceback" not in daemon.log()


def test_sigterm_ends_a_start_that_has_no_config_yet(gcd, tmp_path):
    os.mkfifo(pipe := tmp_path / "config")
    daemon = gcd.start("-c", pipe, config=False, ready=False)
    with pipe.open("w"):  # it opens once gcd is reading
        assert daemon.stop(timeout=20) == 0


@pytest.mark.parametrize("path", ["/apis?", ".*/configmaps.*"], ids=["discovery", "listing"])
def test_once_fails_if_a_signal_stops_it(gcd, proxy, path):
    stuck = proxy.on("GET", path).hang()
    daemon = gcd.start("--once", SETTINGS, kubeconfig=proxy.kubeconfig, ready=False)
    stuck.wait_hit()
    assert daemon.stop(timeout=20) == 1
    assert daemon.log().endswith("gcd: stopped by a signal before the work was done\n")


def test_a_low_limit_on_open_files_is_raised(api, namespace, gcd):
    env = on_a_host(gcd, open_files=(40, 1024))
    daemon = gcd.start({"policies": [caches(namespace, "*")]}, env=env)
    api.wait_gone(api.create(cache("orphan", namespace)), timeout=20)
    assert "open files" not in daemon.log() and "hard limit" not in daemon.log()


def test_a_limit_that_cannot_be_raised_is_named(namespace, gcd):
    env = on_a_host(gcd, open_files=(64, 64))
    daemon = gcd.start({"policies": [caches(namespace, "*")]}, env=env, ready=False)
    daemon.wait_for(lambda: "raise the hard limit" in daemon.log(), "the remedy", 20)
    assert "too many open files" not in daemon.log()
