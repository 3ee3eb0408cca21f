"""One daemon on expired and unused objects, with only the rights that `gcd rbac` prints.

The tests share it. The last two change what the page shows, so they run in order.
"""

import re
import shlex
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from gcd.core.model import keys
from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.browser import chromium
from tests.support.daemon import Gcd
from tests.support.deploying import documents, wait_allowed
from tests.support.doctor import ghost
from tests.support.expiring import expiring, finished_job

WAVE = 30


def bound_claim(api, name, namespace):
    claim = api.create(bodies.pvc(name, namespace, f"{namespace}-{name}", **expiring(-1)))
    reference = {"namespace": namespace, "name": name, "uid": claim["metadata"]["uid"]}
    return api.create(
        bodies.pv(f"{namespace}-{name}", reclaim="Delete", spec={"claimRef": reference})
    )


@pytest.fixture(scope="module")
def scene(plane, api, unique, tmp_path_factory):
    home, user = unique("operated"), plane.new_user()
    api.create(bodies.namespace(home))

    def policy(name, kind, pattern=".*", **more):
        objects = [{"kind": kind, "namespaces": [home], "namePattern": pattern}]
        cause = {} if more.keys() & {"expire", "unused"} else {"expire": at}
        return {"name": name, "objects": objects, "grace": "0s", **cause, **more}

    at = {"at": {"annotation": "gcd/expires"}}
    newest = {"after": "1d", "from": "finished", "keepNewest": 1}
    policies = [
        policy("jobs", "Job", expire=newest),
        policy("bindings", "RoleBinding", unused={"after": "0s"}),
        policy("brief", "PersistentVolumeClaim", "brief", keepData="1s"),
        policy("claims", "PersistentVolumeClaim", "lasting"),
        policy("wave", "ConfigMap", "wave-.*", breaker={"maxDeletes": 5}),
        policy("warned", "ConfigMap", "warned", warn="1d"),
        policy("stale", "ConfigMap", "stale", unused={"after": "30d"}),
    ]
    cron_job = ghost("CronJob", "gone", "batch/v1") | {"controller": True}
    old_job = finished_job(api, "old", home, 9, owners=[cron_job])
    new_job = finished_job(api, "new", home, 8)
    role = api.create(bodies.role("reader", home))
    binding = api.create(bodies.binding("dangling", role, bodies.service_account("gone", home)))
    volumes = {name: bound_claim(api, name, home) for name in ("brief", "lasting")}
    wave = api.create_many(
        bodies.config_map(f"wave-{n:02}", home, **expiring(-2)) for n in range(WAVE)
    )
    api.create(bodies.config_map("warned", home, **expiring(0.5)))
    api.create(bodies.config_map("stale", home))

    gcd = Gcd(tmp_path_factory.mktemp("operated") / "gcd", plane.kubeconfig, unique("gcd"))
    address = f"127.0.0.1:{gcd.free_port()}"
    gcd.config({"policies": policies, "http": {"ui": address}})
    try:
        for body in documents(gcd.run("rbac", "--user", user.name, "--any-kind").stdout):
            api.create(body)
        wait_allowed(api, user.name, "delete", "configmaps")
        wait_allowed(api, user.name, "create", "configmaps", namespace=gcd.namespace)
        daemon = gcd.start(kubeconfig=plane.write_kubeconfig(token=user.token))
        yield SimpleNamespace(
            gcd=gcd,
            daemon=daemon,
            home=home,
            user=user.name,
            url=f"http://{address}/",
            going=[old_job, binding],
            new_job=new_job,
            volumes=volumes,
            wave=wave,
        )
    finally:
        gcd.close()
        for volume in volumes.values():
            api.patch(volume, {"metadata": {"annotations": {keys.DATA_HOLD: None}}})


def test_the_generated_rights_are_enough_for_each_cause(scene, plane, api):
    api.wait_gone(*scene.going)

    def reclaim(name):
        volume = api.get(scene.volumes[name])
        hold = volume["metadata"].get("annotations", {}).get(keys.DATA_HOLD, "")
        return volume["spec"]["persistentVolumeReclaimPolicy"], "until" in hold

    wait_until(lambda: reclaim("lasting") == ("Retain", True), what="the data to be kept")
    wait_until(lambda: not api.exists("v1", "PersistentVolumeClaim", "brief", scene.home))
    wait_until(lambda: reclaim("brief") == ("Delete", False), what="the volume to be handed back")
    assert api.exists(scene.new_job)
    assert not plane.audit.events(user=scene.user, code=403)
    read = " ".join(x.uri for x in plane.audit.events(user=scene.user) if x.verb == "get")
    for path in (
        "cronjobs/gone",
        "jobs/new",
        "serviceaccounts/gone",
        "persistentvolumeclaims/brief",
    ):
        assert f"/{scene.home}/{path}" in read


def test_the_page_shows_each_cause_and_draws_no_owner(scene):
    expect.set_options(timeout=60_000)
    with chromium() as browser:
        page, faults = browser.new_page(viewport={"width": 1300, "height": 700}), []
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(f"{scene.url}#view=upcoming&q={scene.home}")
        causes = [r"expires in 11h \d\dm", f"data of {scene.home}/lasting", r"unused for \d"]
        expect(page.locator("td[data-title=Cause]")).to_have_text(list(map(re.compile, causes)))
        expect(page.locator("tbody .reason")).to_have_text(["warned", "data-kept", "not-due"])
        times = [r"in (1d 0h|23h)", r"in (7d 0h|6d 23h)", r"in (30d 0h|29d 23h)"]
        expect(page.locator("td[data-title=When]")).to_have_text(list(map(re.compile, times)))

        page.goto(f"{scene.url}#policy=wave")
        expect(page.locator("td[data-title=Collects]")).to_contain_text(
            f"{WAVE} objects with a TTL"
        )
        page.goto(f"{scene.url}#view=blocked&policy=wave")
        group = page.get_by_role("region", name="breaker-tripped in wave")
        expect(group.locator("td[data-title=Cause]")).to_have_text(["expired 2d 0h ago"] * 5)
        assert page.locator(".cascade").count() == 0
        group.get_by_role("link", name=f"{WAVE} blocked").click()
        expect(page.locator("tbody tr")).to_have_count(WAVE)
        assert faults == []


def test_the_commands_that_explain_prints_keep_and_restore(scene, api):
    for target in (f"cm/{scene.home}/warned", f"pv/{scene.home}-lasting"):
        command = scene.gcd.json("explain", target)["next"]["command"]
        done = scene.gcd.run(*shlex.split(command)[1:], input="y\n")
        assert done.returncode == 0, done.stderr
    warned = api.get("v1", "ConfigMap", "warned", scene.home)
    assert keys.KEEP_UNTIL in warned["metadata"]["annotations"]
    claim = api.get("v1", "PersistentVolumeClaim", "lasting", scene.home)
    assert claim["spec"]["volumeName"] == f"{scene.home}-lasting"


def test_approve_shows_a_wave_of_expired_objects_and_releases_no_later_one(scene, api):
    scene.daemon.wait_log("hold", reason="breaker-tripped")
    assert all(map(api.exists, scene.wave))
    done = scene.gcd.run("approve", "wave", input="y\n")
    assert done.returncode == 0, done.stderr
    assert re.search(r"hold +ConfigMap/\S+/wave-00 +2d\w* ago", done.stdout)
    assert f"and {WAVE - 20} more" in done.stdout and f"Approved {WAVE} deletions" in done.stdout
    api.wait_gone(*scene.wave)

    later = [bodies.config_map(f"wave-late-{n}", scene.home, **expiring(-2)) for n in range(12)]
    api.create_many(later)
    wait_until(lambda: any("late" in x["name"] for x in scene.daemon.logs("hold")), what="a trip")
    assert sum(map(api.exists, later)) >= 12 - 5
