"""Fixtures for every test. docs/development.md is the guide."""

import compileall
import functools
import os
import secrets
from contextlib import ExitStack

import pytest

from gcd.sandbox import binaries, bodies
from gcd.sandbox.aws import DUMMY_ACCOUNT, moto_server
from gcd.sandbox.control_plane import ControlPlane
from gcd.sandbox.gcd_state import remove_gcd_state
from gcd.sandbox.kueue import Kueue
from gcd.sandbox.processes import reserved_port
from tests.support import loopback
from tests.support.daemon import Gcd
from tests.support.proxy import Proxy
from tests.support.scene import Scene

# Variables through which a test could reach the user's cluster, cloud, state or service manager.
AMBIENT = (
    *("AWS_", "AZURE_", "CLOUDSDK_", "GCE_", "GOOGLE_", "IDENTITY_", "MSI_"),
    *("GCD_", "KUBERNETES_", "OTEL_", "NOTIFY_SOCKET", "WATCHDOG_", "STATE_DIRECTORY"),
)
SLOWEST = ("test_crashes.py", "test_demo.py")

loopback.install()
os.environ["NO_GCE_CHECK"] = "true"  # google-auth reads it on import, which collection may cause


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("user")
    cache = binaries.cache_dir()
    with pytest.MonkeyPatch.context() as patch, reserved_port() as closed_port:
        for name in list(os.environ):
            if name.startswith(AMBIENT) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        settings = {
            **DUMMY_ACCOUNT,
            **loopback.child_environment(),
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{closed_port}",  # until `moto` replaces it
            "KUBECONFIG": folder / "no-kubeconfig",
            "XDG_STATE_HOME": folder / "state",
            "XDG_CONFIG_HOME": folder / "config",
            "GCD_CACHE_DIR": cache,
        }
        for name, value in settings.items():
            patch.setenv(name, str(value))
        yield


def pytest_configure(config):
    """Under PYTHONDONTWRITEBYTECODE, each gcd process would compile its source again."""
    if not hasattr(config, "workerinput"):
        compileall.compile_dir(config.rootpath / "gcd", quiet=2)


def pytest_collection_modifyitems(items):
    """Start the slow files first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: (item.path.name not in SLOWEST, "cluster" not in item.path.parts))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        fixtures = getattr(item, "funcargs", {}).values()
        for runner in {fixture for fixture in fixtures if isinstance(fixture, Gcd)}:
            report.sections.append(("gcd's log", runner.transcript()))
    return report


@pytest.fixture(scope="session")
def started_planes():
    return []


@pytest.fixture(scope="module", autouse=True)
def no_gcd_left_behind(started_planes):
    """A later file's commands would take what a module's own gcd has left for the installed one."""
    yield
    for each in started_planes:
        remove_gcd_state(each.api)


@pytest.fixture(scope="session")
def plane(started_planes):
    """The shared control plane. Its built-in collector is off, so what goes, gcd deleted."""
    with ControlPlane(audit=True) as shared:
        shared.start_controller_manager(wait=False)
        started_planes.append(shared)
        yield shared


@pytest.fixture(scope="session")
def api(plane):
    return plane.api


@pytest.fixture
def private_plane():
    """`private_plane(version, audit=..., apiserver_flags=...)` starts one for this test alone."""
    with ExitStack() as planes:
        yield lambda *args, **options: planes.enter_context(ControlPlane(*args, **options))


@pytest.fixture(scope="session")
def unique():
    """`unique("owner")` gives a name such as owner-3fa9c2d1."""
    return lambda prefix="test": f"{prefix}-{secrets.token_hex(4)}"


@pytest.fixture
def new_namespace(api, unique):
    """Makes fresh namespaces. They stay: emptying one costs a request for every kind."""

    def create(prefix="test", **extra):
        name = unique(prefix)
        api.create(bodies.namespace(name, **extra))
        return name

    return create


@pytest.fixture
def namespace(new_namespace):
    return new_namespace()


@pytest.fixture
def proxy(plane):
    with Proxy(plane) as running:
        yield running


@pytest.fixture
def kueue(api):
    with Kueue(api) as stand_in:
        yield stand_in


@pytest.fixture(scope="session")
def shared_moto():
    from botocore.loaders import create_loader

    # With a loader each, this process's boto3 sessions would parse EC2's large model again.
    with moto_server() as server, pytest.MonkeyPatch.context() as patch:
        patch.setattr("botocore.session.create_loader", functools.cache(create_loader))
        yield server


@pytest.fixture
def moto(shared_moto, monkeypatch):
    """An empty AWS account, which boto3 reaches from this process and its children."""
    shared_moto.reset()
    for name, value in shared_moto.env.items():
        monkeypatch.setenv(name, value)
    return shared_moto


@pytest.fixture
def offline_gcd(tmp_path, unique):
    """gcd with no cluster. Set its `kubeconfig` to aim it at a private plane."""
    runner = Gcd(tmp_path / "gcd", None, unique("gcd"))
    yield runner
    runner.close()


@pytest.fixture
def gcd(offline_gcd, plane, api):
    """gcd, aimed at the shared control plane."""
    offline_gcd.kubeconfig = plane.kubeconfig
    yield offline_gcd
    # A later test's commands would take what is left for the installed gcd.
    offline_gcd.close()
    remove_gcd_state(api, offline_gcd.name)


@pytest.fixture
def scene(api, namespace, unique):
    return Scene(api, namespace, unique)
