"""`format: apprise`, against receivers on loopback."""

import socket
import subprocess
import sys

import pytest

from gcd.core.model.refs import Ref
from gcd.policy.errors import ConfigError
from gcd.policy.notification import Notification
from gcd.telemetry.errors import NotifyError
from gcd.telemetry.messages import MOST_PARTS, Sender
from gcd.telemetry.notices import Item, Notice
from gcd.telemetry.receiver_urls import check_receivers
from gcd.telemetry.receivers import deliver
from tests.support.receivers import LIVE_TEXT, http_receiver

SENDER = Sender("prod", "gcd")


def apprise(url=None, **more):
    return Notification(format="apprise", url=url, **more)


def warnings(count):
    refs = [Ref("ClusterRole", "", f"@everyone-<b>example.com-{n}") for n in range(count)]
    items = [Item(r, "", "p", "expired", "it expired", "", 1.8e9, ("keep", r.name)) for r in refs]
    return Notice("warning", "", items=tuple(items))


@pytest.mark.parametrize(
    ("scheme", "path", "key", "limit"),
    [("json", "/hook", "message", 32768), ("mmost", "/token", "text", 4000)],
)
async def test_a_batch_fits_the_service_and_stays_text(scheme, path, key, limit):
    with http_receiver() as receiver:
        receiver.statuses.append(503)
        url = receiver.url.replace("http", scheme) + path
        await deliver(apprise(url), warnings(150), SENDER)
    refused, *parts = [
        receiver.messages(asked)[n][key] for n, (asked, _) in enumerate(receiver.requests)
    ]
    assert refused == parts[0]
    assert len(parts) <= MOST_PARTS and max(map(len, parts)) <= limit
    said = " ".join(parts).replace("\\", "")  # as Markdown shows it
    assert not LIVE_TEXT.search(said)
    assert all(f"com-{number}" in said for number in range(150))


async def test_a_failure_does_not_show_the_url(caplog):
    with http_receiver() as receiver:
        receiver.statuses += [403] * 3
        with pytest.raises(NotifyError, match="refused the message") as failure:
            await deliver(
                apprise(receiver.url.replace("http", "json") + "/hush"), warnings(1), SENDER
            )
    assert "hush" not in str(failure.value) + caplog.text


@pytest.mark.parametrize("url", ["nosuch://hush", "json://", "json://[hush"])
@pytest.mark.parametrize("in_a_file", [False, True])
def test_a_bad_url_is_refused_and_not_shown(url, in_a_file, tmp_path, caplog):
    (tmp_path / "url").write_text(url)
    receiver = apprise(urlFile=str(tmp_path / "url")) if in_a_file else apprise(url)
    with pytest.raises(ConfigError, match=r"notify\[0\]: apprise refuses its URL") as failure:
        check_receivers([receiver], files_needed=False)
    assert "hush" not in str(failure.value) + caplog.text + repr(receiver)


def test_the_extra_is_always_needed_and_the_file_only_to_enforce(tmp_path, monkeypatch):
    receivers = [apprise(urlFile=str(tmp_path / "missing"))]
    check_receivers(receivers, files_needed=False)
    with pytest.raises(ConfigError, match="can't read its urlFile"):
        check_receivers(receivers, files_needed=True)
    monkeypatch.setitem(sys.modules, "apprise", None)
    with pytest.raises(ConfigError, match=r"pip install 'kube-gcd\[notify\]'"):
        check_receivers(receivers, files_needed=False)


def test_validate_refuses_a_bad_url(offline_gcd):
    notify = [{"format": "apprise", "url": "nosuch://hush"}]
    done = offline_gcd.run("validate", {"notify": notify})
    assert done.returncode == 2
    assert "notify[0]: apprise refuses its URL" in done.stderr
    assert "hush" not in done.stdout + done.stderr


def test_only_apprise_takes_other_schemes():
    with pytest.raises(ValueError, match="url must be one http or https URL"):
        Notification(format="slack", url="json://127.0.0.1")
    with pytest.raises(ValueError, match="url must be one apprise URL"):
        apprise("127.0.0.1")


GIVES_UP = """
import asyncio, sys
from gcd.daemon import observing
from gcd.policy.notification import Notification
from gcd.telemetry.messages import Sender
from gcd.telemetry.notices import Notice
from gcd.telemetry.receivers import deliver

async def main():
    assert "apprise" not in sys.modules
    receiver = Notification(format="apprise", url=sys.argv[1])
    sending = asyncio.create_task(deliver(receiver, Notice("cascade", "a"), Sender("b", "c")))
    await asyncio.to_thread(sys.stdin.read)
    assert not sending.done()

asyncio.run(main())
"""


def test_a_service_that_never_answers_holds_up_neither_the_loop_nor_the_exit():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        url = f"json://127.0.0.1:{silent.getsockname()[1]}/?rto=3600"
        with subprocess.Popen(
            [sys.executable, "-c", GIVES_UP, url], stdin=subprocess.PIPE
        ) as child:
            try:
                with silent.accept()[0]:
                    child.stdin.close()
                    assert child.wait(timeout=20) == 0
            finally:
                child.kill()
