"""The EBS adapter, against a loopback server that answers what a test tells it to."""

import asyncio
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl

import pytest

from gcd.cloud.aws.ebs import Ebs
from gcd.policy.volumes import Volumes
from gcd.ports.cloud import CloudError
from gcd.repair.restore.disks import restore_disk
from tests.support.disk_table import ID

DISK = (
    f"<item><volumeId>{ID}</volumeId><status>available</status><size>1</size>"
    "<createTime>2020-01-01T00:00:00Z</createTime></item>"
)


@pytest.fixture
def ec2(monkeypatch):
    script = SimpleNamespace(answers=[], calls=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = self.rfile.read(int(self.headers["Content-Length"]))
            script.calls.append(dict(parse_qsl(request.decode())))
            status, text = script.answers.pop(0)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(text.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield script
        server.shutdown()


def test_any_odd_answer_is_a_cloud_error(ec2):
    odd = [
        (200, ""),
        (200, "<html><body>Sign in</body></html>"),
        (400, "<Response><Errors/></Response>"),
        (403, "<Response><Error>Blocked by the proxy</Error></Response>"),
        (400, "<Response><Errors><Error><Code>A</Code></Error><Error/></Errors></Response>"),
    ]
    cloud = Ebs(Volumes(region="eu-west-1"))
    for answer in odd:
        ec2.answers = [answer]
        with pytest.raises(CloudError, match="ec2:DescribeVolumes"):
            asyncio.run(cloud.list_disks(None, ""))


def test_a_disk_that_aws_manages_is_listed_although_hidden_and_is_kept(ec2):
    operator = (
        "<operator><managed>true</managed><principal>eks.amazonaws.com</principal></operator>"
    )
    items = DISK + DISK.replace("</item>", f"{operator}</item>")
    ec2.answers = [(200, f"<Response><volumeSet>{items}</volumeSet></Response>")]
    disks, _ = asyncio.run(Ebs(Volumes(region="eu-west-1")).list_disks([ID], ""))
    assert ec2.calls[0]["IncludeManagedResources"] == "true"
    assert [disk.manager for disk in disks] == ["", "eks.amazonaws.com"]


def test_a_call_stays_within_ec2s_200_filter_values(ec2):
    cloud = Ebs(Volumes(region="eu-west-1"))
    ec2.answers = [(200, "<Response><snapshotSet/></Response>")]
    disks = [f"vol-{n:017x}" for n in range(cloud.most_ids)]
    asyncio.run(cloud.list_snapshots("gcd/snapshot", disks, ""))
    assert len(disks) <= sum(".Value." in key for key in ec2.calls[0]) <= 200


def test_restore_finds_a_living_disk_behind_an_empty_page(ec2):
    ec2.answers = [
        (200, "<Response><volumeSet/><nextToken>more</nextToken></Response>"),
        (200, f"<Response><volumeSet>{DISK}</volumeSet></Response>"),
    ]
    body = {"provider": "ebs", "region": "eu-west-1", "cluster": "here", "snapshot": None}
    body |= {"volumeName": "pv", "claim": "", "persistentVolume": None}
    body["disk"] = {"id": ID, "state": "available", "created": 0, "gib": 1}
    assert "never deleted" in str(
        asyncio.run(restore_disk(SimpleNamespace(clouds=()), SimpleNamespace(body=body)))
    )
