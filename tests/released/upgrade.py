"""Starts a gcd on what a release left behind, and keeps what it then printed, served and did."""

import json
import shutil
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import urllib3
from ruamel.yaml import YAML

from gcd.sandbox.aws import Moto
from gcd.sandbox.control_plane import ControlPlane
from gcd.sandbox.kueue import Kueue
from gcd.sandbox.waiting import wait_until
from tests.released import backup
from tests.released.scenario import SHOP, dependent, tenant
from tests.support.ec2 import together
from tests.support.receivers import Scrape
from tests.support.scene import install_kinds

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.json"))
HEALTH_ROUTES = ("/healthz", "/readyz", "/metrics")
VIEWS = ("status", "graph", "history", "upcoming", "blocked", "kept", "disks")
ROUTES = (*HEALTH_ROUTES, "/", *(f"/api/{view}" for view in VIEWS))


def read(release, name):
    return json.loads((release / f"{name}.json").read_bytes())


class Upgrade:
    """`printed` has each command's JSON, and `served` each route's."""

    def __init__(self, release, gcd, plane, shim):
        self.release, self.gcd, self.plane, self.shim = release, gcd, plane, shim
        self.api = plane.api
        self.ec2 = Moto(shim.url).client("ec2")
        self.objects, self.cloud = read(release, "objects"), read(release, "cloud")
        self.disks = {tags["Name"]: disk for disk, tags in self.cloud["disks"].items()}
        self.printed, self.served, self.content_types = {}, {}, {}
        self._ui = f"127.0.0.1:{gcd.free_port()}"

    def recorded(self, kind, name):
        [body] = (b for b in self.objects if (b["kind"], b["metadata"]["name"]) == (kind, name))
        return body

    def run(self):
        for name in ("journal.db", "key"):
            shutil.copy(self.release / name, self.gcd.folder)
        self.gcd.config(
            YAML(typ="safe", pure=True).load(self.release / "config.yaml"), http={"ui": self._ui}
        )
        self._inspect()
        self.daemon = self.gcd.start()
        self._look()
        self._resume()
        self.resumed_status = self._get("/api/status").json()
        self.metrics = wait_until(self._full_scrape, what="metrics of a finished cascade")
        assert self.daemon.stop() == 0

    def _inspect(self):
        stranger = self.plane.write_kubeconfig(token=self.plane.new_user().token)
        commands = {
            "plan": ["plan"],
            "explain a queue": ["explain", f"LocalQueue/{SHOP}/departed"],
            "explain a later stage": ["explain", f"Secret/{SHOP}/later"],
            "doctor": ["doctor", "--interval", "0s", "--stuck-after", "0s"],
            "history": ["history", "--objects"],
            "restore": ["restore", "--owner", "Tenant/gone", "--dry-run"],
            "migrate": ["migrate"],
            "validate": ["validate"],
            "presets": ["presets"],
            "schema": ["schema"],
        }
        calls = {name: partial(self.gcd.json, *words) for name, words in commands.items()}
        calls["doctor without rights"] = partial(
            self.gcd.json, "doctor", config=False, kubeconfig=stranger
        )
        calls["doctor"] = partial(calls["doctor"], config=False)
        self.printed = dict(zip(calls, together(*calls.values()), strict=True))

    def _resume(self):
        """Let gcd go on, and wait for all that the records then ask of it."""
        api = self.api
        assert self.gcd.run("resume").returncode == 0
        # During the pause it would show no steps.
        aftermath = self.gcd.json("explain", "Tenant/leaving", "--if-deleted")
        self.printed["explain --if-deleted"] = aftermath
        api.create(tenant("returning"))
        api.create(dependent("one-more", "counted"))
        api.delete(tenant("leaving"))
        going = ("follower", "approved", "finalized")
        api.wait_gone(*(self.recorded("ConfigMap", name) for name in going))
        self.daemon.wait_log("hold", name="one-more", reason="breaker-tripped")
        self.daemon.wait_log("deleted disk", name=self.disks["snapshotted"])
        wait_until(self._holds_lifted, what="the returned owner's queues to be given back")
        wait_until(self._volumes_deleted, what="the deleted disks' volumes to follow")

    def _holds_lifted(self):
        queues = (self.recorded(kind, "returning") for kind in ("ClusterQueue", "LocalQueue"))
        return all(self.api.get(queue)["spec"]["stopPolicy"] != "Hold" for queue in queues)

    def _volumes_deleted(self):
        """No controller runs here, so they stay Terminating."""
        volumes = self.api.list("v1", "PersistentVolume")
        return all("deletionTimestamp" in each["metadata"] for each in volumes)

    def _look(self):
        """Read every route, once the paused daemon has judged everything."""
        planned = self.printed["plan"]["items"]
        for item in planned:
            if item["verdict"] != "keep":
                self.daemon.wait_log(item["verdict"], name=item["name"], reason=item["reason"])
        disks = sum(item["kind"] == "Disk" for item in planned)
        wait_until(lambda: self._get("/api/disks").json()["total"] == disks, what="every disk")
        wait_until(lambda: self._get("/api/history").json()["items"], what="the journal")
        for route in ROUTES:
            answer = self._get(route)
            if answer.status == 200:
                self.content_types[route] = answer.headers["Content-Type"].partition(";")[0]
                if self.content_types[route] == "application/json":
                    self.served[route] = answer.json()

    def _get(self, route):
        if route in HEALTH_ROUTES:
            return self.daemon.get(route)
        return urllib3.request("GET", f"http://{self._ui}{route}", retries=False, timeout=30)

    def _full_scrape(self):
        scrape = Scrape(self.daemon.get("/metrics").data)
        late = ("gcd_time_to_collect_seconds_count", "gcd_notices_total", "gcd_writes_total")
        return all(map(scrape.value, late)) and scrape


@contextmanager
def upgraded(release, gcd, moto):
    """A cluster and an account as `release` left them, after `gcd` has run there."""
    moto.reset()
    with ControlPlane() as plane, backup.RecordedEc2(moto, read(release, "cloud")) as shim:
        install_kinds(plane.api)
        Kueue(plane.api).install()
        backup.load_objects(plane, read(release, "objects"))
        gcd.kubeconfig = plane.kubeconfig
        gcd.env |= Moto(shim.url).env
        upgrade = Upgrade(release, gcd, plane, shim)
        try:
            upgrade.run()
        except Exception as error:
            error.add_note(gcd.transcript())
            raise
        yield upgrade
