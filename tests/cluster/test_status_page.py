"""The status page in a real Chromium, served by a real daemon."""

import re
import shlex
import signal
import subprocess
from itertools import pairwise
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.browsing import browser, open_tab, page
from tests.support.daemon import Gcd
from tests.support.status_page import policy, start

__all__ = ["browser", "page"]

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)\"'&amp;"
PRIVATE = "for-no-page-to-show"
TABS = ("Policies", "Upcoming", "Blocked", "Kept", "Disks", "History", "Objects")


def copied_from(page, place):
    """What the Copy button there puts on the clipboard, by the keyboard."""
    place.get_by_role("button", name="Copy").press("Enter")
    expect(place.get_by_role("button")).to_have_text("Copied")
    return page.evaluate("navigator.clipboard.readText()")


def run_pasted(gcd, command):
    program, *words = shlex.split(command)
    done = gcd.run(*words, config=False, kubeconfig=False)
    assert (program, done.returncode) == ("gcd", 0), done.stderr
    return done.stdout


def concern(page, code):
    return page.get_by_role("region", name="Health").locator(f"[data-code={code}]")


def fits(page, width):
    page.set_viewport_size({"width": width, "height": 700})
    return page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.fixture(scope="module")
def scene(browser, plane, api, unique, tmp_path_factory):
    """One daemon with something in each list. Tests may add to it, and take nothing away."""
    namespace = unique("status")
    api.create(bodies.namespace(namespace))

    def of(owner, policy="apps", **labels):
        return {"labels": {f"{namespace}/{policy}": owner, **labels}}

    owners = [api.create(bodies.secret(name, namespace)) for name in ("shop", "blog", "preview")]
    gone = api.create(bodies.config_map("page", namespace, data={"k": PRIVATE}, **of("blog")))
    api.create(bodies.config_map("audit", namespace, **of("blog", **{"gcd/keep": "true"})))
    api.create(bodies.config_map("flags", namespace, data={"k": PRIVATE}, **of("shop")))
    api.create(bodies.deployment("web", namespace, bodies.pod_spec(config_maps=["flags"])))
    api.create(bodies.role(MARKUP + "\u202e" + "w" * 150, namespace, **of("shop")))
    api.create_many(bodies.config_map(f"old-{n:02}", namespace, **of("lost")) for n in range(60))
    api.create_many(
        bodies.config_map(f"p{n}", namespace, **of("preview", "waves")) for n in range(3)
    )
    api.create(bodies.secret("forum", namespace))
    api.create(bodies.config_map("theme", namespace, data={"k": PRIVATE}, **of("forum")))
    themed = bodies.pod_spec(config_maps=["theme"])
    api.create(bodies.deployment("site", namespace, themed))
    api.create_many(bodies.job(f"render-{n}", namespace, themed) for n in range(8))
    policies = [
        policy("apps", namespace, "ConfigMap", "Role", description=MARKUP),
        policy("waves", namespace, "ConfigMap", breaker={"maxDeletes": 2}),
        policy("typo", namespace, "Missing.example.com"),
    ]
    gcd = Gcd(tmp_path_factory.mktemp("status") / "gcd", plane.kubeconfig, unique("gcd"))
    try:
        _, url = start(gcd, {"policies": policies})
        for owner in owners:
            api.delete(owner)
        api.wait_gone(gone)
        yield SimpleNamespace(url=url, namespace=namespace, of=of, gcd=gcd)
    finally:
        gcd.close()


def test_policies_show_their_health_and_how_to_release_a_breaker(page, scene):
    page.goto(scene.url)
    health = page.get_by_role("region", name="Health")
    expect(health.get_by_role("heading", level=2)).to_have_text("2 things need a person")
    expect(page).to_have_title(re.compile("^Needs a person"))
    command = copied_from(page, concern(page, "tripped"))
    assert command.startswith("gcd approve waves --dry-run ")
    assert f"{scene.namespace}/preview" in run_pasted(scene.gcd, command)
    expect(health).to_contain_text("does not serve kind Missing.example.com")
    expect(page.locator("td[data-title=Health] .tag")).to_have_text(["ok", "tripped", "failing"])
    page.get_by_role("link", name="3 blocked in waves").click()
    expect(page.locator(".node")).to_contain_text(["preview", "p0 and 2 more"])


def test_the_graph_joins_owner_dependents_and_blockers(page, scene):
    page.goto(f"{scene.url}#view=blocked&policy=apps")
    graph = page.get_by_role("region", name=f"Secret/{scene.namespace}/shop")
    expect(graph.locator(".node .kind")).to_have_text(["Secret", "Role", "ConfigMap", "Deployment"])
    expect(graph.locator(".node .tag")).to_have_text(["gone", "wait", "wait", "blocker"])
    expect(graph.locator("path.arrow")).to_have_count(2)
    boxes = [node.bounding_box() for node in graph.locator(".node").all()]
    assert all(a["x"] + a["width"] < b["x"] for a, b in pairwise(boxes))
    graph.get_by_role("link", name="2 blocked").click()
    expect(page.locator("tbody .reason")).to_have_text(["in-use", "earlier-stage"])
    user = f"Deployment/{scene.namespace}/web (spec.template.spec.volumes[].configMap.name)"
    expect(page.locator("tbody")).to_contain_text(user)


def test_a_kept_object_is_found_and_its_graph_walked_by_keyboard(page, scene):
    page.goto(f"{scene.url}#view=kept")
    page.keyboard.press("/")
    page.keyboard.type(f"{scene.namespace}/theme")
    page.locator(".empty").get_by_role("link", name="Objects").press("Enter")
    expect(page.locator("tbody .reason")).to_have_text(["owner-present"])
    page.locator("tbody").get_by_role("link", name="theme").press("Enter")
    title = page.locator("main h2")
    expect(title).to_have_text(f"ConfigMap {scene.namespace}/theme is kept")
    expect(title).to_be_focused()

    graph = page.get_by_role("region", name="Owners and users")
    expect(graph.locator(".kind")).to_have_text(["Secret", "ConfigMap", "Deployment"] + ["Job"] * 5)
    expect(graph.locator(".tag")).to_have_text(["present", "keep"] + ["uses it"] * 6)
    expect(graph.locator(".note")).to_have_text("3 more users")
    expect(graph.locator("path.arrow")).to_have_count(6)
    assert fits(page, 360)
    assert graph.evaluate("graph => graph.scrollWidth <= graph.clientWidth")

    for _ in ("back", "the graph", "its owner", "its first user"):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(title).to_have_text(f"Deployment {scene.namespace}/site is kept")
    page.go_back()
    expect(title).to_contain_text("theme")
    page.get_by_role("link", name="Back to Objects").press("Enter")
    expect(page.locator("tbody").get_by_role("link", name="theme")).to_be_focused()


def test_an_object_with_a_hostile_name_has_its_graph_and_its_command(page, scene):
    page.goto(f"{scene.url}#view=blocked&policy=apps")
    page.get_by_role("link", name=MARKUP).click()
    expect(page.locator("main h2")).to_contain_text(MARKUP + "\\u202e")
    expect(page.locator(".node .tag")).to_have_text(["gone", "wait", "blocks it"])
    assert page.locator("body img, body script").count() == 0
    assert fits(page, 360)
    command = copied_from(page, page.locator("main"))
    echoed = subprocess.run(
        ["bash", "-c", f'set -- {command}; printf %s "$3"'], capture_output=True
    )
    name = MARKUP + "\u202e" + "w" * 150
    assert echoed.stdout.decode() == f"Role.rbac.authorization.k8s.io/{scene.namespace}/{name}"


def test_a_vanished_object_comes_back_by_its_rows_command(page, gcd, api, namespace):
    owner = api.create(bodies.secret("shop", namespace))
    role = api.create(bodies.role(MARKUP, namespace, labels={f"{namespace}/apps": "shop"}))
    _, url = start(gcd, {"policies": [policy("apps", namespace, "Role")]})
    page.goto(f"{url}#view=history")
    expect(page.locator("#notices h2")).to_have_text("Nothing needs a person")
    api.delete(owner)
    row = page.locator("tbody tr", has_text="done")
    assert "restored" in run_pasted(gcd, copied_from(page, row))
    assert api.get(role)["metadata"]["uid"] != role["metadata"]["uid"]


def test_markup_in_names_and_messages_stays_text(page, scene, gcd, proxy, api, namespace):
    page.goto(f"{scene.url}#view=blocked")
    expect(page.locator("main")).to_contain_text(MARKUP + "\\u202e")
    page.get_by_role("searchbox").fill(MARKUP)
    expect(page.locator("#tabs")).to_contain_text("Blocked 1")
    assert page.locator("body img, body script").count() == 0

    api.create(bodies.role(MARKUP, namespace, labels={f"{namespace}/apps": "lost"}))
    denial = f'admission webhook "deny.example.com" denied the request: {MARKUP}'
    status = {"kind": "Status", "apiVersion": "v1", "code": 400, "message": denial}
    proxy.on("DELETE", "/roles/").fail(400, body=status)
    settings = {"policies": [policy("apps", namespace, "Role", unseenGrace="0s")]}
    page.goto(start(gcd, settings, kubeconfig=proxy.kubeconfig)[1])
    for tab in ("Blocked", "History"):
        open_tab(page, tab)
        expect(page.locator("main")).to_contain_text(denial)
        assert page.locator("body img, body script").count() == 0
    refused = page.locator("tbody tr").last
    expect(refused.locator(".tag")).to_have_text(re.compile("refused|failed"))
    expect(refused).not_to_contain_text("gcd restore")
    open_tab(page, "Policies")
    expect(concern(page, "refused")).to_contain_text(denial)
    expect(page.locator("td[data-title=Health] .tag")).to_have_text(["refused"])


def test_held_objects_two_pauses_and_a_trip_all_show(page, gcd, api, namespace):
    owner = api.create(bodies.secret("shop", namespace))
    api.create_many(
        bodies.role(f"r{n}", namespace, labels={f"{namespace}/waves": "shop"}) for n in range(3)
    )
    api.create(bodies.role("stray", namespace, labels={f"{namespace}/strays": "lost"}))
    policies = [
        policy("waves", namespace, "Role", breaker={"maxDeletes": 2}),
        policy("strays", namespace, "Role", unseenGrace="never"),
    ]
    page.goto(start(gcd, {"policies": policies})[1])
    api.delete(owner)
    tags = page.locator("td[data-title=Health] .tag")
    expect(tags).to_have_text(["tripped", "held"])
    expect(concern(page, "held")).to_contain_text("holds 1 object as needs-approval")

    assert gcd.run("pause", "--policy", "waves", "--reason", MARKUP).returncode == 0
    expect(tags).to_have_text(["paused", "tripped", "held"])
    assert gcd.run("pause", "--for", "2h", "--reason", "moving house").returncode == 0
    pauses = concern(page, "paused")
    expect(pauses).to_contain_text([MARKUP, "moving house"])
    who = gcd.json("status")["concerns"][0]["detail"].partition(" paused it")[0]
    expect(pauses.last).to_contain_text(re.compile(rf"ago · .* UTC{re.escape(who)} paused it"))
    expect(concern(page, "tripped")).to_contain_text(re.compile(r"ago · .* UTC.*maxDeletes \(2\)"))
    open_tab(page, "History")
    page.get_by_text("What people did").press("Enter")
    expect(page.locator(".acts li")).to_contain_text(["moving house", MARKUP])
    assert page.locator("body img, body script").count() == 0


def test_history_and_kept_are_listed_and_no_answer_holds_a_body(page, scene):
    page.goto(f"{scene.url}#view=history")
    expect(page.locator("tbody tr")).to_contain_text(
        [re.compile("delete.*done.*ConfigMap .*/page")]
    )
    open_tab(page, "Kept")
    expect(page.locator("tbody tr")).to_contain_text(["audit"])
    theme = f"object?object=ConfigMap/{scene.namespace}/theme"
    for view in (
        "status",
        "upcoming",
        "blocked",
        "graph",
        "kept",
        "disks",
        "history",
        "objects",
        theme,
    ):
        response = page.request.get(f"{scene.url}api/{view}")
        assert response.ok
        assert PRIVATE not in response.text()


def test_with_no_clipboard_the_whole_command_is_selected(page, scene):
    page.add_init_script("Object.defineProperty(navigator, 'clipboard', {value: undefined})")
    page.goto(scene.url)
    trip = concern(page, "tripped")
    trip.get_by_role("button").click()
    expect(trip.get_by_role("button")).to_have_text("Selected")
    assert page.evaluate("getSelection().toString()") == trip.locator(".command").text_content()


def test_countdowns_run_on_the_daemons_clock(page, scene):
    page.clock.set_system_time(0)
    page.goto(f"{scene.url}#view=upcoming")
    first = page.locator("tbody time").first
    expect(first).to_have_text(re.compile(r"in [45]\dm \d\ds"))
    expect(first).not_to_have_text(first.inner_text())


def test_a_refresh_keeps_the_readers_place_and_input(page, scene, api):
    page.goto(f"{scene.url}#view=upcoming")
    search = page.get_by_role("searchbox")
    search.fill("old")
    expect(page.locator("main[aria-busy=false] .pager")).to_contain_text("of 60")
    search.press("ArrowLeft")
    page.evaluate("scrollTo(0, 400)")
    row = page.locator("tbody tr").nth(20).element_handle()
    api.create(bodies.config_map("old-late", scene.namespace, **scene.of("lost")))
    expect(page.locator(".pager")).to_contain_text("of 61")
    expect(search).to_be_focused()
    assert search.evaluate("input => [input.value, input.selectionStart]") == ["old", 2]
    assert row.evaluate("row => [row.isConnected, scrollY]") == [True, 400]

    page.get_by_role("link", name="Next").click()
    expect(page.locator("tbody tr")).to_have_count(11)
    page.reload()
    expect(page.locator("tbody tr")).to_have_count(11)
    expect(search).to_have_value("old")


def test_the_keyboard_is_enough(page, scene):
    page.goto(scene.url)
    page.keyboard.press("3")
    expect(page.locator(".cascade").first).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("nothing-2")
    expect(page.get_by_role("heading", name="Nothing here matches")).to_be_visible()
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Clear the filters")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".cascade").first).to_be_visible()
    expect(page.get_by_role("searchbox")).to_have_value("")


def test_it_fits_a_phone_and_follows_dark_mode(page, scene):
    page.goto(scene.url)
    for tab in TABS:
        open_tab(page, tab)
        assert fits(page, 360), tab
        assert fits(page, 1024), tab

    def brightness():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return max(map(int, re.findall(r"\d+", colour)))

    light = brightness()
    page.emulate_media(color_scheme="dark")
    assert brightness() < 60 < 200 < light


def test_empty_states_and_a_lost_connection(page, gcd, namespace):
    daemon, url = start(gcd, {"mode": "report", "policies": [policy("apps", namespace, "Role")]})
    page.goto(url)
    expect(page.locator("header")).to_contain_text("report only")
    titles = ["Nothing is due", "Nothing is blocked", "Nothing is kept back"]
    titles += ["No policy looks at disks", "No journal", "No policy covers any object"]
    for tab, title in zip(TABS[1:], titles, strict=True):
        open_tab(page, tab)
        expect(page.locator("main h2")).to_have_text(title)

    open_tab(page, "Policies")
    expect(page.locator("td[data-title=Health]")).to_have_text("ok")
    assert daemon.stop() == 0
    alert = page.get_by_role("alert")
    expect(alert).to_contain_text("gcd is not running, or can't be reached")
    expect(alert).to_contain_text(re.compile(r"is from .* UTC, \d+s old"))
    assert copied_from(page, alert).startswith("gcd status --config=")
    expect(page.locator("#notices")).to_be_empty()
    expect(page.locator("td[data-title=Health]")).to_have_text("unknown")
    gcd.start(ready=False)
    expect(page.get_by_role("status")).to_have_text("Live")
    expect(page.get_by_role("alert")).to_be_empty()


def test_a_standby_says_so_until_it_leads_and_a_pause_shows(page, gcd, namespace):
    settings = {"instance": {"leaderElection": True}, "policies": [policy("a", namespace, "Role")]}
    leader, url = start(gcd, settings)
    wait_until(lambda: page.request.get(f"{url}api/status").json()["role"] == "leader")
    _, url = start(gcd, settings)
    page.goto(f"{url}#view=blocked")
    expect(page.locator("main h2")).to_have_text("A standby judges nothing")
    leader.signal(signal.SIGTERM)
    assert gcd.run("pause").returncode == 0
    expect(page.locator("header .tag")).to_have_text("leader")
    expect(page.locator("main h2")).to_have_text("Nothing is blocked")
    expect(page.get_by_role("region", name="Health")).to_contain_text("gcd resume")


def test_disks_are_shown_with_their_cost(page, gcd, moto, unique):
    ec2, cluster = moto.client("ec2"), unique("cluster")
    region = ec2.meta.region_name
    tags = [{"Key": f"kubernetes.io/cluster/{cluster}", "Value": "owned"}]
    tags += [{"Key": "kubernetes.io/created-for/pvc/name", "Value": MARKUP}]
    tags += [{"Key": "kubernetes.io/created-for/pvc/namespace", "Value": "shop"}]
    for size in (10, 500):
        ec2.create_volume(
            Size=size,
            AvailabilityZone=f"{region}a",
            TagSpecifications=[{"ResourceType": "volume", "Tags": tags}],
        )
    volumes = {"region": region, "clusterName": cluster, "collect": {"stray": "7d"}}
    _, url = start(gcd, {"mode": "report", "policies": [{"name": "disks", "volumes": volumes}]})
    page.goto(f"{url}#view=disks&q=stray")
    expect(page.locator("td[data-title=GiB]")).to_have_text(["500", "10"])
    expect(page.locator("tbody tr").first).to_contain_text(MARKUP)
    expect(page.locator("tbody tr").first).to_contain_text("in 6d 23h report only")
    costs = page.locator("td[data-title='A month']").all_inner_texts()
    total = sum(float(cost.removesuffix(" USD")) for cost in costs)
    assert total > 0
    expect(page.locator(".sum").first).to_contain_text(f"{total:.2f} USD a month2 disks, 510 GiB")
