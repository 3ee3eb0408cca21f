"""Refuses every connection and name lookup that would leave this machine.

conftest.py installs the guard in the test process, and `child_environment` in each Python process
that a test starts. It can't see native code with sockets of its own, such as rattler, which
downloads the test binaries. uvloop is such code too, so its methods are wrapped.
"""

import functools
import importlib.machinery
import ipaddress
import os
import socket
import sys

SITE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "loopback_site")
LOOKUPS = {"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"}
SENDS = {"socket.connect", "socket.sendto", "socket.sendmsg"}
EVENTS = {*LOOKUPS, *SENDS, "socket.getnameinfo"}


class NotLoopback(PermissionError):
    """An OSError, so that libraries close their sockets as after any other failure."""


def install():
    if getattr(socket.socket, "loopback_only", False):
        return
    socket.socket.loopback_only = True
    sys.addaudithook(_audit)
    # These resolve a name before they raise their audit event.
    for name in ("connect", "connect_ex", "sendto"):
        setattr(socket.socket, name, checking_address(getattr(socket.socket, name)))
    if "uvloop" in sys.modules:
        guard_loop(sys.modules["uvloop"].Loop)
    else:
        sys.meta_path.insert(0, _UvloopFinder)


def child_environment():
    return {"PYTHONPATH": os.pathsep.join(filter(None, [SITE, os.environ.get("PYTHONPATH")]))}


def check_host(host):
    name = host.decode(errors="replace") if isinstance(host, bytes) else host
    if name in (None, "", "localhost"):
        return
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        pass
    else:
        address = getattr(address, "ipv4_mapped", None) or address
        if address.is_loopback or address.is_unspecified:  # servers look up 0.0.0.0 to bind it
            return
    raise NotLoopback(f"tests may reach only loopback, not {name}")


def check_address(address):
    """Other addresses than (host, port, ...) are local: a Unix socket's path, or netlink's."""
    if isinstance(address, tuple) and address and isinstance(address[0], str | bytes):
        check_host(address[0])


def checking_address(method):
    @functools.wraps(method)
    def checked(self, *args):
        check_address(args[-1] if args else None)
        return method(self, *args)

    return checked


def guard_loop(loop_class):
    """Make an event loop's class check each host before it acts."""

    def wrap(name, position, keyword, check):
        method = getattr(loop_class, name)

        def checked(self, *args, **options):
            check(args[position] if len(args) > position else options.get(keyword))
            return method(self, *args, **options)

        setattr(loop_class, name, checked)

    wrap("getaddrinfo", 0, "host", check_host)
    wrap("getnameinfo", 0, "sockaddr", check_address)
    wrap("create_connection", 1, "host", check_host)
    wrap("sock_connect", 1, "address", check_address)
    wrap("create_datagram_endpoint", 2, "remote_addr", check_address)


def _audit(event, args):
    if event not in EVENTS:
        return
    if event in LOOKUPS:
        check_host(args[0])
    else:
        check_address(args[-1])


class _UvloopFinder:
    """Guards uvloop once it is imported, so that a process that has no use for it starts fast."""

    @staticmethod
    def find_spec(name, path=None, target=None):
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name == "uvloop" else None
        if spec:
            execute = spec.loader.exec_module

            def execute_and_guard(module):
                execute(module)
                guard_loop(module.Loop)

            spec.loader.exec_module = execute_and_guard
        return spec
