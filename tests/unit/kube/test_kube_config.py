"""Finding and reading kubeconfigs. Nothing here opens a connection."""

import asyncio
import base64
import json
import os
import signal
import subprocess
import sys

import pytest

from gcd.kube import exec_plugin
from gcd.kube.connect import connect
from gcd.kube.endpoint import Endpoint
from gcd.kube.kubeconfig import load_context
from gcd.kube.sources import KubeconfigSource
from gcd.ports.cluster import ClusterError

TOKEN = "t0ps3cr3t-token"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.delenv("KUBECONFIG")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GCD_SERVICE_ACCOUNT_DIR", str(tmp_path / "account"))


def document(name="one", user=None, **cluster):
    return {
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": name}}],
        "clusters": [{"name": name, "cluster": {"server": "https://127.0.0.1:1", **cluster}}],
        "users": [{"name": name, "user": user or {"token": TOKEN}}],
    }


def write(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def plugin(script):
    return {"exec": {"apiVersion": "v1", "command": "sh", "args": ["-c", script]}}


async def chosen(*arguments):
    async with connect(*arguments) as cluster:
        return cluster.name, cluster.namespace


async def test_the_flag_beats_the_variable_which_beats_the_home_folder(tmp_path, monkeypatch):
    write(tmp_path / ".kube/config", document("home"))
    assert await chosen() == ("home", "home")
    monkeypatch.setenv("KUBECONFIG", str(write(tmp_path / "a", document("variable"))))
    assert await chosen() == ("variable", "variable")
    assert await chosen(str(write(tmp_path / "b:c", document("flag")))) == ("flag", "flag")
    write(tmp_path / "account/namespace", "pod\n")
    assert await chosen() == ("variable", "pod")


async def test_the_first_file_of_a_list_wins_as_in_kubectl(tmp_path, monkeypatch):
    files = [
        tmp_path / "missing",
        write(tmp_path / "empty", ""),
        write(tmp_path / "a", document("staging")),
        write(tmp_path / "sub/b", document("production", {"tokenFile": "token"})),
    ]
    write(tmp_path / "sub/token", TOKEN)
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, files)))
    assert (await chosen())[0] == "staging"
    assert (await chosen(None, "production"))[0] == "production"
    with pytest.raises(ClusterError, match=r"no context 'prod' .*production, staging"):
        await chosen(None, "prod")


async def test_a_missing_kubeconfig_never_falls_back_to_the_pod(tmp_path, monkeypatch):
    with pytest.raises(ClusterError, match=r"\.kube/config does not exist, and this is not a Pod"):
        await chosen()
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "1")
    with pytest.raises(ClusterError, match=r"token file .*account/token: no such file"):
        await chosen()
    with pytest.raises(ClusterError, match="no context 'other'"):
        await chosen(None, "other")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "typo"))
    with pytest.raises(ClusterError, match="typo does not exist"):
        await chosen()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"a: b\ntoken: {TOKEN}: x\n", "broken is not valid YAML at line 2"),
        (f"token: {TOKEN}\ntoken: {TOKEN}\n", "broken is not valid YAML"),
        ("- " * 2000, "broken is not valid YAML"),
        (TOKEN, "broken is not a kubeconfig"),
        ("", "broken has no current context"),
        (document() | {"clusters": None}, "broken has no cluster 'one'"),
        (document() | {"users": []}, "broken has no user 'one'"),
        (document(server=None), "missing required field `server`"),
        (document(server="https://127.0.0.1:port"), "server is not a valid http or https URL"),
        (document(**{"proxy-url": f"socks5://u:{TOKEN}@127.0.0.1"}), "proxy-url is not a valid"),
        (document(**{"certificate-authority": "gone.crt"}), "gone.crt: no such file"),
        (document(**{"certificate-authority-data": "AAAA"}), "authority is not valid PEM"),
        (document(user={"client-key-data": "AAAA"}), "not a matching, unencrypted PEM pair"),
        (document(user={"token": [TOKEN]}), r"user 'one': Expected `str`"),
        (document(user={"token": f"{TOKEN}\r\nA: b"}), "not one line"),
        (document(user={"tokenFile": "gone"}), "cannot read token file .*gone"),
        (document(user={"auth-provider": {"name": "oidc", "config": {}}}), "No valid id-token"),
        (document(user={"exec": {"apiVersion": "v1", "command": "./gone"}}), "cannot run .*gone"),
        (document(user=plugin(f"echo {TOKEN}")), "did not print an ExecCredential"),
        (document(user=plugin("echo '{\"status\": {}}'")), "neither a token nor"),
        (document(user=plugin("echo sign in again >&2; exit 3")), "status 3: sign in again"),
    ],
    ids=lambda value: str(value)[:25],
)
async def test_a_broken_kubeconfig_gets_one_line_with_no_secret(tmp_path, content, cause):
    with pytest.raises(ClusterError, match=cause) as caught:
        await chosen(str(write(tmp_path / "broken", content)))
    assert TOKEN not in str(caught.value) and str(caught.value).isprintable()


async def test_a_plugins_prompt_shows_while_it_waits_and_its_child_is_not_waited_for(
    tmp_path, capsys
):
    prompt = f"Open https://127.0.0.1/sign-in?state={'s' * 80}"
    script = (
        f"cd {tmp_path}; sleep 600 & echo $! > child; printf '%s' '{prompt}' >&2;"
        """until [ -e signed-in ]; do sleep 0.01; done; echo '{"status": {"token": "t"}}'"""
    )
    config = write(tmp_path / "config", document(user=plugin(script)))
    connecting, shown = asyncio.create_task(chosen(str(config))), ""
    async with asyncio.timeout(20):
        while (shown := shown + capsys.readouterr().err) != prompt:
            await asyncio.sleep(0.01)
        (tmp_path / "signed-in").touch()
        assert await connecting == ("one", "one")
    os.kill(int((tmp_path / "child").read_text()), signal.SIGKILL)  # raises if gcd ended it


async def test_a_plugin_that_hangs_is_ended(tmp_path, monkeypatch):
    monkeypatch.setattr(exec_plugin, "TIMEOUT", 1)
    user = plugin(f"echo $$ > {tmp_path}/pid; exec sleep 600")
    with pytest.raises(ClusterError, match="did not finish within 1s"):
        await chosen(str(write(tmp_path / "config", document(user=user))))
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


@pytest.mark.parametrize(
    ("server", "proxied"),
    [
        ("https://api.invalid", True),
        ("https://api.direct.invalid", False),
        ("https://192.0.2.7:6443", False),
        ("https://127.0.0.1:6443", False),
        ("https://[::1]:6443", False),
        ("https://localhost", False),
    ],
)
def test_proxy_variables_skip_loopback_and_no_proxy(tmp_path, monkeypatch, server, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", ".direct.invalid, 192.0.2.0/24")
    context = load_context((write(tmp_path / "config", document(server=server)),), None)
    assert bool(Endpoint.of(context).proxy) == proxied


@pytest.mark.parametrize(
    ("no_proxy", "server", "direct"),
    [
        ("*.example.invalid", "api.example.invalid", True),
        ("*.example.invalid", "example.invalid", False),
        (".example.invalid", "example.invalid", False),
        ("example.invalid", "example.invalid", True),
        ("EXAMPLE.invalid", "a.b.example.invalid", True),
        ("example.invalid", "badexample.invalid", False),
        ("a.invalid, * ,", "example.invalid", True),
        ("example.invalid:443", "example.invalid", True),
        ("example.invalid:443", "example.invalid:6443", False),
        ("bücher.invalid", "xn--bcher-kva.invalid", True),
        ("192.0.2.7:6443", "192.0.2.7:6443", True),
        ("192.0.2.7:443", "192.0.2.7:6443", False),
        ("[2001:db8::7]:6443", "[2001:db8:0::7]:6443", True),
        ("2001:db8::/32", "[2001:db8::7]", True),
        (":443,/,[", "example.invalid", False),
    ],
)
def test_no_proxy_is_read_as_go_reads_it(tmp_path, monkeypatch, no_proxy, server, direct):
    monkeypatch.setenv("https_proxy", "127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    context = load_context((write(tmp_path / "config", document(server=server)),), None)
    assert (Endpoint.of(context).proxy is None) == direct


def test_a_proxy_variable_in_capitals_wins_as_in_go(tmp_path, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:1")
    monkeypatch.setenv("https_proxy", "127.0.0.1:2")
    context = load_context((write(tmp_path / "config", document(server="api.invalid")),), None)
    assert Endpoint.of(context).proxy.port == 1


@pytest.mark.parametrize(("host", "sent"), [("127.0.0.1", f"Bearer {TOKEN}"), ("api.invalid", "")])
async def test_plain_http_carries_credentials_only_on_loopback(tmp_path, host, sent):
    context = load_context((write(tmp_path / "config", document(server=f"http://{host}")),), None)
    assert (await KubeconfigSource(context).load(rejected=False)).authorization == sent


def test_importing_the_adapter_does_not_import_the_big_client():
    check = "import sys, gcd.kube.connect; print('kubernetes_asyncio' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "False\n"


async def test_an_oidc_providers_token_is_used(tmp_path):
    claims = base64.urlsafe_b64encode(b'{"exp": 4102444800}').decode().rstrip("=")
    token = f"e30.{claims}.signature"
    user = {"auth-provider": {"name": "oidc", "config": {"id-token": token}}}
    context = load_context([write(tmp_path / "config", document(user=user))], None)
    grant = await KubeconfigSource(context).load(rejected=False)
    assert grant.authorization == f"Bearer {token}"
