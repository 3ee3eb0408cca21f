"""The oidc and gcp auth-providers, against a stand-in for an issuer."""

import base64
import json
import time

import pytest
from aiohttp import web

from gcd.kube.kubeconfig import load_context
from gcd.kube.providers import oidc, saving
from gcd.kube.sources import KubeconfigSource
from gcd.ports.cluster import ClusterError
from gcd.sandbox.certificates import self_signed

HEAD = """\
current-context: c
contexts: [{name: c, context: {cluster: c, user: me}}]
clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}]
"""


def jwt(lifetime, **claims):
    payload = json.dumps({"exp": int(time.time()) + lifetime, "name": "???>>>", **claims})
    return f"e30.{base64.urlsafe_b64encode(payload.encode()).decode().rstrip('=')}.signature"


OLD, NEW = jwt(-60), jwt(3600)


class Issuer:
    """`answers` replaces what a path says. `forms` has each POST, with its Authorization."""

    def __init__(self):
        self.forms, self.answers = [], {}
        self.issued = {"access_token": "a", "id_token": NEW, "refresh_token": "refresh-2"}

    async def handle(self, request):
        if request.method == "POST":
            self.forms.append({**await request.post(), "as": request.headers.get("Authorization")})
        if answer := self.answers.get(request.path):
            return answer(request)
        if request.path.endswith("/.well-known/openid-configuration"):
            return web.json_response({"token_endpoint": f"{self.url}/token"})
        return web.json_response(self.issued)


def redirect(status, url):
    return lambda request: web.Response(status=status, headers={"Location": url})


@pytest.fixture
def start_issuer(serve, tmp_path):
    async def start(name, certificate=None):
        issuer = Issuer()
        issuer.certificate = certificate or self_signed(tmp_path, name)
        tls = None if name == "plain" else issuer.certificate.server_context()
        issuer.url = await serve(issuer.handle, tls)
        return issuer

    return start


@pytest.fixture
async def issuer(start_issuer):
    return await start_issuer("issuer")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "kubeconfig"


@pytest.fixture
def source(path, issuer):
    """Writes a kubeconfig with an expired id-token, and reads it. None drops a setting."""

    def write(name="oidc", **changes):
        settings = {
            "idp-issuer-url": f"{issuer.url}/realm/",
            "idp-certificate-authority": str(issuer.certificate.path),
            "client-id": "gcd",
            "client-secret": "a:b",
            "id-token": OLD,
            "refresh-token": "refresh-1",
        } | {key.replace("_", "-"): value for key, value in changes.items()}
        config = {key: value for key, value in settings.items() if value is not None}
        user = {"name": "me", "user": {"auth-provider": {"name": name, "config": config}}}
        path.write_text(f"{HEAD}users: [{json.dumps(user)}]\n")
        return opened(path)

    return write


def opened(path):
    return KubeconfigSource(load_context((path,), None))


async def token(source, rejected=False):
    return (await source.load(rejected=rejected)).authorization.removeprefix("Bearer ")


@pytest.mark.parametrize("inline", [False, True])
async def test_an_expired_token_is_refreshed_once_and_saved(source, issuer, path, inline):
    authority = base64.b64encode(issuer.certificate.path.read_bytes()).decode()
    first = source(idp_certificate_authority_data=authority if inline else None)
    before = path.read_text()
    assert [await token(first), await token(first), await token(opened(path))] == [NEW] * 3
    client = "Basic " + base64.b64encode(b"gcd:a%3Ab").decode()
    form = {"grant_type": "refresh_token", "refresh_token": "refresh-1", "as": client}
    assert issuer.forms == [form]
    assert path.read_text() == before.replace(OLD, NEW).replace("refresh-1", "refresh-2")


async def test_a_public_client_and_an_answer_with_no_refresh_token(source, issuer, path):
    issuer.answers["/token"] = lambda request: web.json_response(
        {"id_token": NEW}, status=401 if "Authorization" in request.headers else 200
    )
    assert await token(source(client_secret=None, id_token=None)) == NEW
    assert issuer.forms[1].keys() == {"grant_type", "refresh_token", "client_id", "as"}
    assert "refresh-1" in path.read_text() and NEW in path.read_text()


async def test_the_refresh_token_reaches_no_untrusted_server(source, issuer, start_issuer):
    stranger, plain = await start_issuer("stranger"), await start_issuer("plain")
    neighbour = await start_issuer("neighbour", issuer.certificate)
    discovery = "/realm/.well-known/openid-configuration"

    def endpoint(url):
        return {discovery: lambda request: web.json_response({"token_endpoint": url})}

    for settings, answers, cause in [
        ({"idp_issuer_url": stranger.url}, {}, "certificate was refused"),
        ({"idp_issuer_url": stranger.url, "idp_certificate_authority": None}, {}, "certificate"),
        ({}, endpoint(f"{stranger.url}/token"), "certificate was refused"),
        ({}, endpoint(f"{plain.url}/token"), "not https"),
        ({}, {discovery: redirect(302, plain.url + discovery)}, "not https"),
        ({}, {discovery: redirect(302, discovery)}, "redirects too often"),
        ({}, {"/token": redirect(307, f"{plain.url}/token")}, "another server"),
        ({}, {"/token": redirect(308, f"{neighbour.url}/token")}, "another server"),
    ]:
        issuer.answers = answers
        with pytest.raises(ClusterError, match=cause):
            await token(source(**settings))
        assert stranger.forms == plain.forms == neighbour.forms == []

    # An issuer may keep its endpoint on another server, and may move it within that one.
    issuer.answers = endpoint(f"{neighbour.url}/old")
    neighbour.answers["/old"] = redirect(307, "/token")
    assert await token(source()) == NEW


async def test_a_refusal_names_its_code_and_no_token(source, issuer, path):
    refusal = {"error": "invalid_grant", "error_description": "refresh-1 has expired"}
    issuer.answers["/token"] = lambda request: web.json_response(refusal, status=400)
    with pytest.raises(ClusterError, match=r"refused with 400 \(invalid_grant\)$"):
        await token(source())
    issuer.answers.clear()
    del issuer.issued["id_token"]
    with pytest.raises(ClusterError, match="no id_token"):
        await token(source())
    assert "refresh-2" in path.read_text()


async def test_a_401_takes_what_kubectl_saved_or_else_refreshes(source, issuer):
    running, theirs = source(id_token=jwt(600)), jwt(700)
    await token(running)
    source(id_token=theirs, refresh_token="rotated-by-kubectl")
    assert (await token(running, rejected=True), issuer.forms) == (theirs, [])
    assert [await token(running, rejected=True) for _ in range(3)] == [NEW] * 3
    assert [form["refresh_token"] for form in issuer.forms] == ["rotated-by-kubectl"]


async def test_a_clock_that_is_ahead_does_not_refresh_in_a_loop(source, issuer):
    issuer.issued["id_token"] = jwt(-9000, iat=int(time.time()) - 9600)
    running = source()
    assert await token(running) == await token(running)
    assert len(issuer.forms) == 1


async def test_tokens_that_cannot_be_saved_last_in_memory(
    source, issuer, path, monkeypatch, caplog
):
    monkeypatch.setattr(saving, "LOCK_PATIENCE", 0)
    monkeypatch.setattr(oidc, "NEW_FOR", 0)
    running, before = source(), path.read_text()
    (lock := path.with_suffix(".lock")).touch()
    assert await token(running) == await token(running, rejected=True) == NEW
    assert [form["refresh_token"] for form in issuer.forms] == ["refresh-1", "refresh-2"]
    assert path.read_text() == before and lock.exists()
    assert "not saved" in caplog.text and "refresh-2" not in caplog.text


BLOCK = f"""\
# Zoë's clusters
{HEAD}users:
- name: other
  user: {{token: old}}
- name: me
  user:
    auth-provider:
      name: oidc
      config:
        refresh-token: old  # from the portal
        client-id: 0123
"""
SAVED = BLOCK.replace("refresh-token: old", 'id-token: "i"\n        refresh-token: "r"')


@pytest.mark.parametrize(
    "variant",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("config:", "config: &shared") + "x-copy: *shared\n",
        lambda text: text.replace("old  # from the portal", ">-\n          old").replace(
            "  # from the portal", ""
        ),
    ],
    ids=["plain", "windows", "anchor", "folded"],
)
def test_saving_changes_nothing_else(path, tmp_path, variant):
    (real := tmp_path / "real").write_bytes(variant(BLOCK).encode())
    real.chmod(0o640)
    path.symlink_to(real)
    saving.save_settings(load_context((path,), None), {"refresh-token": "r", "id-token": "i"})
    assert real.read_bytes() == variant(SAVED).encode()
    assert (path.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)
    assert set(tmp_path.iterdir()) == {path, real}


def test_a_token_that_another_user_shares_is_left_alone(path):
    text = BLOCK.replace("refresh-token: old", "refresh-token: *t").replace(": old", ": &t old")
    path.write_text(text)
    with pytest.raises(saving.NotSavedError, match="without changing more"):
        saving.save_settings(load_context((path,), None), {"refresh-token": "r"})
    assert path.read_text() == text


async def test_gcp_uses_its_cached_token_until_it_expires_or_is_refused(source, tmp_path):
    issued = {"credential": {"access_token": "new", "token_expiry": "2100-01-01T00:00:00Z"}}
    (answer := tmp_path / "an answer").write_text(json.dumps(issued))
    gcloud = {"access_token": "cached", "cmd_path": "cat", "cmd_args": f"'{answer}'"}
    assert await token(source("gcp", expiry="2020-01-01T00:00:00Z", **gcloud)) == "new"
    running = source("gcp", expiry="2100-01-01T00:00:00.123456789+02:00", **gcloud)
    tokens = [await token(running, rejected) for rejected in (False, True, False)]
    assert tokens == ["cached", "new", "new"]
    with pytest.raises(ClusterError, match="use gke-gcloud-auth-plugin"):
        await token(source("gcp"))
    with pytest.raises(ClusterError, match="token command false exited with status 1"):
        await token(source("gcp", cmd_path="false"))
