"""Load balancers in each command, the metrics and the status page, under `gcd rbac`'s rights."""

import shlex

import pytest
from playwright.sync_api import expect

from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.browsing import browser, open_tab, page
from tests.support.deploying import documents, wait_allowed
from tests.support.doctor import in_process
from tests.support.ec2 import Rule
from tests.support.elb import policy, shimmed, stack
from tests.support.receivers import Scrape

__all__ = ["browser", "page"]

GROUP = "elbv2.k8s.aws"
NEEDED = {"services", "ingresses", "gateways", "targetgroupbindings", "namespaces"}


@pytest.fixture
def shim(moto, monkeypatch):
    with shimmed(moto, monkeypatch) as running:
        yield running


@pytest.fixture
def aws(shim):
    return shim.aws


@pytest.fixture
def made(api, aws, namespace):
    """One that has leaked, one whose Service lives, and one that a binding keeps."""
    definition = bodies.crd(GROUP, "TargetGroupBinding")
    if not api.exists(definition):
        api.serve_crd(definition)
    api.create(bodies.service("live", namespace))
    names = ("left", "live", "bound")
    balancers = {x: aws.balancer(x, stack("service", f"{namespace}/{x}")) for x in names}
    spec = {"targetGroupARN": balancers["bound"].target_groups[0], "serviceRef": {"name": "bound"}}
    body = bodies.resource(f"{GROUP}/v1", "TargetGroupBinding", namespace, namespace, spec=spec)
    binding = api.create(body)
    yield balancers
    api.delete(binding)


def words(done):
    return " ".join((done.stdout + done.stderr).split())


def test_every_surface_shows_them(plane, api, aws, made, namespace, gcd, capsys, request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COLUMNS", "250")
        check_the_commands(plane, aws, made, namespace, in_process(gcd, patch, capsys))
    # Playwright runs an event loop in this thread, so it starts only now.
    check_a_daemon(plane, api, aws, namespace, gcd, request.getfixturevalue("page"))


def test_a_cloud_that_cant_be_read_is_not_called_clean(shim, gcd):
    shim.rules.append(Rule("DescribeLoadBalancers", None, (403, "AccessDenied")))
    config = gcd.config(policy())
    said = words(gcd.run("plan", config=config))
    assert "this leaves out: balancers" in said and "no load balancer is left" not in said
    assert "cloud can't be read" in words(gcd.run("explain", "LoadBalancer/a", config=config))


def check_the_commands(plane, aws, made, namespace, gcd):
    config = gcd.config(policy(after="1h"))
    left = words(gcd.run("explain", "LoadBalancer/left", config=config))
    assert f"DNS name {made['left'].dns_name}" in left and "about 16.43 USD a month" in left
    command = shlex.split(left.rpartition("longer: ")[2])
    assert command[:3] == ["aws", "elbv2", "add-tags"]
    given = dict(zip(command[3::2], command[4::2], strict=True))
    tag = dict(pair.split("=") for pair in given["--tags"].split(","))
    aws.elbv2.add_tags(ResourceArns=[given["--resource-arns"]], Tags=[tag])
    table = words(gcd.run("plan", "-n", namespace, config=config))
    assert f"keep left application Service/{namespace}/left" in table
    assert "Total: 2 load balancers, about 32.86 USD a month" in table
    aws.elbv2.remove_tags(ResourceArns=[made["left"].id], TagKeys=[tag["Key"]])

    assert gcd.json("explain", "LoadBalancer/live", config=config)["reason"] == "owner-present"
    assert "needs a config with a loadBalancers" in gcd.run("explain", "LoadBalancer/left").stderr
    service = gcd.json("explain", f"Service/{namespace}/live", "--if-deleted", config=config)
    assert ("LoadBalancer", "live") in [(x["kind"], x["name"]) for x in service["dependents"]]
    [fate] = service["ifDeleted"]["steps"][-1]["items"]
    assert made["live"].dns_name in fate["message"] and "after 1h" in fate["message"]

    report = gcd.json("doctor", "-n", namespace, "--stuck-after=0s", "--interval=0s")
    assert [x["name"] for x in report["items"] if x["reason"] == "service-gone"] == [namespace]


def check_a_daemon(plane, api, aws, namespace, gcd, page):
    address, user = f"127.0.0.1:{gcd.free_port()}", plane.new_user()
    gcd.config({**policy(after="0s"), "http": {"ui": address}})
    for body in documents(gcd.run("rbac", "--user", user.name).stdout):
        api.create(body)
    wait_allowed(api, user.name, "get", "services")
    wait_allowed(api, user.name, "create", "configmaps", namespace=gcd.namespace)
    daemon = gcd.start(kubeconfig=plane.write_kubeconfig(token=user.token))

    def scrape():
        return Scrape(daemon.get("/metrics").data)

    wait_until(lambda: scrape().value("gcd_deletions_total", cause="balancer-left") == 3)
    assert aws.modern().keys() == {"live", "bound"}
    assert not {e.resource for e in plane.audit.events(user=user.name, code=403)} & NEEDED
    wait_until(lambda: scrape().value("gcd_leaked_load_balancers") == 1, what="one to be left")
    assert scrape().value("gcd_leaked_monthly_cost", **{"class": "load-balancer"}) == 16.43

    page.goto(f"http://{address}/")
    open_tab(page, "Load balancers")
    expect(page.locator(".sum")).to_contain_text("16.43 USD a month1 load balancer")
    expect(page.locator("tbody tr")).to_contain_text([f"Service/{namespace}/bound"])
    open_tab(page, "Blocked")
    expect(page.locator("main")).to_contain_text(f"made for Service/{namespace}/bound")
    open_tab(page, "History")
    expect(page.locator("main")).to_contain_text("delete-load-balancer")
