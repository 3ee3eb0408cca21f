"""What the commands and the telemetry make of each cloud policy."""

import asyncio
import json
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
from jsonschema import Draft202012Validator
from msgspec.structs import replace
from ruamel.yaml import YAML

from gcd.cloud.azure.spelling import from_azure
from gcd.cloud.gcp.labels import tags_of
from gcd.core.model import keys, kinds
from gcd.core.model.objects import Object, parse_time
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Ref
from gcd.core.model.verdict import Verdict
from gcd.core.references.balancers import USER_KINDS
from gcd.inspect.doctor import hand_back
from gcd.inspect.doctor.checks import released_volume
from gcd.inspect.doctor.scan import Scan
from gcd.inspect.doctor.volume_users import VolumeUsers
from gcd.inspect.explain.clouds import verdicts_named
from gcd.inspect.shell import Shell
from gcd.inspect.verdict_items import Listing
from gcd.policy.errors import ConfigError
from gcd.policy.json_schema import json_schema
from gcd.policy.loader import parse_config
from gcd.policy.summary import summarize
from gcd.sandbox import bodies
from gcd.telemetry.cloud_commands import keep_in_cloud
from gcd.telemetry.retained import gibibytes
from tests.support.core import CATALOG, Table
from tests.support.deploying import ROOT, caches, rendered
from tests.support.desk import WARN, Desk
from tests.support.rights import READ, WATCH, verbs

SUBSCRIPTION = "00000000-0000-0000-0000-000000000000"
GCE = {"provider": "gce", "project": "my-project"}
AZURE = {"provider": "azure", "subscription": SUBSCRIPTION, "resourceGroups": ["MC_prod"]}
CSI = {"provider": "csi", "drivers": ["rbd.csi.ceph.com"], "collect": {"retained": "30d"}}
BALANCERS = {"provider": "aws", "region": "eu-west-1", "clusterName": "prod", "after": "1h"}
AZURE_ID = (
    f"/subscriptions/{SUBSCRIPTION}/resourceGroups/mc_prod/providers/Microsoft.Compute/disks/d"
)


def disk(name):
    return Verdict(Ref("Disk", "", name), name, "gcd/v1", "p", None, "wait", Reason.GRACE, "")


def takes(document):
    """Whether the loader takes it, and whether the schema does."""
    fits = Draft202012Validator(json_schema()).is_valid(document)
    try:
        return bool(parse_config(json.dumps(document))), fits
    except ConfigError:
        return False, fits


@pytest.mark.parametrize(
    ("section", "valid"),
    [
        ({"volumes": GCE | {"clusterName": "prod", "collect": {"released": "1h"}}}, True),
        ({"volumes": AZURE | {"collect": {"released": "1h"}}}, True),
        ({"volumes": CSI}, True),
        ({"volumes": {"region": "r1"}}, True),
        ({"loadBalancers": BALANCERS}, True),
        ({"volumes": {"provider": "gce"}}, False),
        ({"volumes": {"project": "my-project"}}, False),
        ({"volumes": AZURE | {"region": "r1"}}, False),
        ({"volumes": CSI | {"snapshot": True}}, False),
        ({"volumes": CSI | {"collect": {"stray": "1h"}}}, False),
        ({"loadBalancers": {"region": "r1"}}, False),
        ({"loadBalancers": BALANCERS, "volumes": CSI}, False),
    ],
)
def test_the_schema_agrees_with_the_loader(section, valid):
    assert takes({"policies": [{"name": "p", **section}]}) == (valid, valid)


def test_the_examples_commented_policies_are_valid():
    text = (ROOT / "config/example.yaml").read_text().partition("  # EBS volumes")[2]
    lines = [line[4:] for line in text.splitlines() if line.startswith(("  # - ", "  #   "))]
    policies = YAML(typ="safe", pure=True).load("\n".join(lines))
    assert len(policies) == 5 and takes({"policies": policies}) == (True, True)


@pytest.mark.parametrize(
    ("section", "when", "then"),
    [
        ({"volumes": CSI}, "with Retain, for 30d", "grace 30s; its driver deletes it"),
        ({"volumes": CSI | {"collect": {}}}, "it is Released", "grace never"),
        ({"loadBalancers": BALANCERS}, "its Service, Ingress or Gateway is gone", "grace 1h"),
        ({"loadBalancers": {"clusterName": "prod"}}, "is gone", "grace never"),
    ],
)
def test_summaries(section, when, then):
    config = parse_config(json.dumps({"policies": [{"name": "p", **section}]}))
    summary = summarize(config.policies[0], config)
    assert when in summary["when"] and summary["then"].startswith(then)


def test_a_csi_policy_may_never_delete_a_volume():
    policy = {"name": "p", "volumes": CSI}
    granted = verbs(policy)
    assert granted["persistentvolumes"] == READ | {"patch"}
    assert "namespaces/kube-system" not in granted
    assert verbs(policy, mode="report")["persistentvolumes"] == READ
    assert "delete" in verbs(policy, caches("a", "pv"))["persistentvolumes"]


def test_load_balancers_need_reads_of_all_that_may_point_at_them():
    granted = verbs({"name": "p", "loadBalancers": BALANCERS}, events=False)
    assert granted["services"] == granted["ingresses"] == granted["gateways"] == READ
    assert granted["targetgroupbindings"] == granted["ingressclassparams"] == WATCH
    assert granted["namespaces/kube-system"] == {"get"}
    assert {plural for plural in granted if granted[plural] - READ} == {
        "clusterqueues",
        "localqueues",
    }
    for user in USER_KINDS:
        assert any(plural.startswith(user.partition(".")[0].lower()) for plural in granted)


@pytest.mark.parametrize(
    ("volumes", "name", "start", "read"),
    [
        (GCE, "d@us-east1-b", "add-labels d --project my-project --zone us-east1-b", tags_of),
        (GCE, "d@us-east1", "add-labels d --project my-project --region us-east1", tags_of),
        (AZURE, "d@mc_prod", f"update --resource-id {AZURE_ID} --operation Merge", from_azure),
    ],
)
def test_the_keep_command_writes_what_the_adapter_reads(volumes, name, start, read):
    world, until = (
        Table({"name": "p", "volumes": volumes}).world,
        parse_time("2027-03-01T00:00:00Z"),
    )
    command = keep_in_cloud(disk(name), until, world)
    assert start in " ".join(command)
    assert keys.kept_until(read(dict([command[-1].split("=")]))) >= until


def test_a_load_balancers_warning_goes_to_its_services_team():
    desk = Desk()
    details = {"madeFor": "Service/of-a/web", "dnsName": "web.example.com"}
    desk.write(Ref("LoadBalancer", "", "web"), WARN, details=details)
    desk.write(Ref("LoadBalancer", "", "group"), WARN, details={"madeFor": "IngressGroup/of-b"})
    [notice] = desk.told("a")
    assert notice.items[0].why.endswith("web.example.com will be lost for good")
    assert desk.told("b") == []


def test_a_forecast_keeps_todays_age():
    world = Table({"name": "p", "volumes": GCE}).world
    listing = Listing.of([replace(disk("d@z"), details={"ageSeconds": 5})], world, 0)
    listing.revise([replace(disk("d@z"), outcome="collect", details={"ageSeconds": 3605})], world)
    assert [(x["verdict"], x["ageSeconds"]) for x in listing.items()] == [("collect", 5)]


def test_a_disk_may_be_named_without_its_place():
    class Board(list):
        def get(self, ref):
            return next((each for each in self if each.subject == ref), None)

    world = SimpleNamespace(board=Board(map(disk, ("a@z1", "b@z1", "b@z2"))))
    found = {x: len(verdicts_named("Disk", x, world)) for x in ("a", "A@Z1", "b", "b@z2", "c")}
    assert found == {"a": 1, "A@Z1": 1, "b": 2, "b@z2": 1, "c": 0}


@pytest.mark.parametrize(
    ("quantity", "gib"),
    [
        *(("100Gi", 100), ("1536Mi", 1.5), ("2Ti", 2048), ("1G", 0.931), ("1e9", 0.931)),
        *(("1073741824", 1), ("1073741824000m", 1), ("1048576Ki", 1), ("1000000k", 0.931)),
        *(("", None), ("Gi", None), ("-1Gi", None), ("1e999", None), ("nan", None)),
    ],
)
def test_sizes(quantity, gib):
    assert gibibytes(quantity) == gib


def csi(driver, handle="h"):
    return {"csi": {"driver": driver, "volumeHandle": handle}}


@pytest.mark.parametrize(
    ("source", "offered"),
    [
        (csi("ebs.csi.aws.com"), {"provider": "ebs"}),
        ({"csi": None, "awsElasticBlockStore": {"volumeID": "vol-1"}}, {"provider": "ebs"}),
        (csi("pd.csi.storage.gke.io", "projects/my-project/zones/z/disks/d"), GCE),
        (csi("disk.csi.azure.com", AZURE_ID), AZURE | {"resourceGroups": ["mc_prod"]}),
        (
            {"csi": None, "azureDisk": {"diskURI": AZURE_ID}},
            AZURE | {"resourceGroups": ["mc_prod"]},
        ),
        (csi("rbd.csi.ceph.com"), CSI),
        (csi("static.example.com"), None),
        ({"csi": None, "nfs": {"server": "s", "path": "/"}}, None),
    ],
)
async def test_the_doctor_offers_the_policy_for_a_volumes_driver(source, offered):
    spec = source | {"claimRef": {"namespace": "a", "name": "b", "uid": "c"}}
    made_by = {"pv.kubernetes.io/provisioned-by": "rbd.csi.ceph.com"}
    body = bodies.pv("v", spec=spec, annotations=made_by, status={"phase": "Released"})
    messages = []

    async def volumes(_):
        kind = SimpleNamespace(id="PersistentVolume", resource="pv", plural="pv")
        return [(kind, Object.of(body))]

    async def now():
        return 0.0

    exam = SimpleNamespace(
        bodies=volumes,
        now=now,
        volume_users=SimpleNamespace(read=AsyncMock(return_value={})),
        shell=Shell(),
        report=lambda *x: messages.append(x[4]),
    )
    await released_volume.run(exam)
    [message] = messages
    section = YAML(typ="safe", pure=True).load(message.split("`")[1]) if "`" in message else None
    assert section == (offered and {"volumes": offered | {"collect": {"retained": "30d"}}})


async def test_the_doctors_checks_share_one_list_of_a_volumes_users():
    listed = {kinds.CLAIM: [Object.of(bodies.pvc("data", "shop", volume="v"))]}
    reader = SimpleNamespace(bodies=AsyncMock(side_effect=lambda kind, _: listed.get(kind.id, [])))
    exam = SimpleNamespace(shell=Shell(), volume_users=VolumeUsers(reader, Scan(CATALOG)))
    made_by = {hand_back.PROVISIONED_BY: "rbd.csi.ceph.com"}
    source = csi("rbd.csi.ceph.com")
    volume = Object.of(
        bodies.pv("v", spec=source, annotations=made_by, status={"phase": "Released"})
    )

    both = await asyncio.gather(*(hand_back.HandBack.of(exam, [volume], 0.0) for _ in range(2)))

    assert all(each.obstacle(volume).endswith("shop/data names it") for each in both)
    asked = [call.args[0].id for call in reader.bodies.await_args_list]
    assert asked == [kinds.CLAIM, kinds.ATTACHMENT]


def test_the_chart_takes_each_clouds_identity_and_restarts_for_a_new_one():
    def pod_with(key, value):
        account = {"annotations": {key: value}}
        objects = rendered(serviceAccount=account, podLabels={"azure.workload.identity/use": True})
        assert objects["ServiceAccount", "gcd"]["metadata"]["annotations"] == {key: value}
        return objects["Deployment", "gcd"]["spec"]["template"]["metadata"]

    first = pod_with("azure.workload.identity/client-id", SUBSCRIPTION)
    second = pod_with("eks.amazonaws.com/role-arn", "arn:aws:iam::1:role/gcd")
    assert first["labels"]["azure.workload.identity/use"] == "true"
    assert first["annotations"]["checksum/identity"] != second["annotations"]["checksum/identity"]
