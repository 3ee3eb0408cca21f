"""The guard is tried with raw audit events and mocks, so a broken one sends nothing."""

import os
import subprocess
import sys
from unittest.mock import Mock

import pytest

from tests.support import loopback
from tests.support.host import on_a_host
from tests.support.loopback import NotLoopback

EVENTS = {
    "socket.connect": lambda host: (None, (host, 80)),
    "socket.sendto": lambda host: (None, (host, 53)),
    "socket.sendmsg": lambda host: (None, (host, 53)),
    "socket.getaddrinfo": lambda host: (host, 80, 0, 0, 0),
    "socket.gethostbyname": lambda host: (host,),
    "socket.gethostbyaddr": lambda host: (host,),
    "socket.getnameinfo": lambda host: ((host, 80),),
}
IN_A_CHILD = """
import sys, uvloop
print(uvloop.Loop.create_connection.__qualname__.partition(".")[0])
sys.audit("socket.connect", None, ("192.0.2.1", 80))
"""


@pytest.mark.parametrize("event", EVENTS)
def test_only_loopback_passes(event):
    for host in ("127.0.0.1", "127.8.0.1", "::1", "::ffff:127.0.0.1", "localhost", b"localhost"):
        sys.audit(event, *EVENTS[event](host))
    for host in ("192.0.2.1", "2001:db8::1", "a.invalid", b"a.invalid", "127.0.0.1.invalid"):
        with pytest.raises(NotLoopback):
            sys.audit(event, *EVENTS[event](host))


def test_a_name_is_refused_before_connect_can_resolve_it():
    connect = Mock(__name__="connect")
    checked = loopback.checking_address(connect)
    with pytest.raises(NotLoopback):
        checked(None, ("a.invalid", 80))
    checked(None, "/run/a.sock")
    connect.assert_called_once_with(None, "/run/a.sock")


def test_an_event_loop_with_native_sockets_is_checked_too():
    native = Mock()
    names = "getaddrinfo getnameinfo create_connection sock_connect create_datagram_endpoint"
    loop_class = type("Loop", (), dict.fromkeys(names.split(), native))
    loopback.guard_loop(loop_class)
    loop = loop_class()
    for call in (
        lambda: loop.getaddrinfo("a.invalid", 80),
        lambda: loop.create_connection(None, host="192.0.2.1", port=80),
        lambda: loop.sock_connect(None, ("192.0.2.1", 80)),
    ):
        with pytest.raises(NotLoopback):
            call()
    loop.create_connection(None, "127.0.0.1", 80)
    native.assert_called_once()


@pytest.mark.parametrize("odd_host", [False, True])
def test_a_child_process_is_guarded(offline_gcd, odd_host):
    env = os.environ | (on_a_host(offline_gcd) if odd_host else {})
    command = [sys.executable, "-c", IN_A_CHILD]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.stdout == "guard_loop\n"
    assert "NotLoopback: tests may reach only loopback, not 192.0.2.1" in done.stderr


def test_no_library_asks_a_metadata_server():
    assert os.environ["NO_GCE_CHECK"] == os.environ["AWS_EC2_METADATA_DISABLED"] == "true"
