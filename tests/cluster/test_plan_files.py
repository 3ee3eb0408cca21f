"""A dump by the real kubectl gets the verdicts that the cluster itself gets."""

from gcd.sandbox import bodies
from tests.support.helm import kubectl
from tests.support.scene import FINALIZER, GROUP, verdicts

MOVING = ("notBefore", "goesAt")  # they count from when the command ran


def test_a_dump_gets_the_same_verdicts_as_the_live_cluster(plane, api, gcd, scene, tmp_path):
    here, present, gone = scene.namespace, scene.tenant(), scene.unique("gone")
    scene.config_map("owned", present)
    scene.config_map("orphan", gone, data={"script": "a\n  b\n", "flag": "on", "port": "0x50"})
    scene.config_map("opted-out", gone, annotations={"gcd/keep": "true"})
    scene.config_map("malformed", "Not_A_Name")
    scene.config_map("mounted", scene.unique("gone"))
    api.create(bodies.deployment("user", here, bodies.pod_spec(config_maps=["mounted"])))
    api.delete(scene.config_map("ending", scene.unique("gone"), finalizers=[FINALIZER]))
    scene.linked(scene.widget("widget"), gone)
    scene.linked(bodies.secret("later-stage", here, stringData={"key": "value"}), gone)
    for name, label in (("expired", "2020-01-01"), ("not-due", "2999-01-01")):
        api.create(bodies.config_map(name, here, labels={f"{scene.key}-ends": label}))
    expiry = {
        "name": "dated",
        "objects": [{"kind": "ConfigMap"}],
        "expire": {"at": {"label": f"{scene.key}-ends"}},
    }
    gcd.config(policies=[scene.policy("cm", "Secret", f"Widget.{GROUP}", unseenGrace="1h"), expiry])

    inside = f"configmaps,secrets,deployments,widgets.{GROUP}"
    outside = (f"crd/tenants.{GROUP}", f"crd/widgets.{GROUP}", f"namespace/{here}")
    outside += (f"tenants.{GROUP}/{present['metadata']['name']}",)
    for form in ("yaml", "json"):
        (folder := tmp_path / form).mkdir()
        for name, what in (("inside", [inside]), ("outside", outside)):
            (folder / f"{name}.{form}").write_text(kubectl(plane, here, "get", *what, "-o", form))

    def plan(*flags, **options):
        items = gcd.plan("--after-grace", "-n", here, *flags, **options)
        return [{key: item[key] for key in item if key not in MOVING} for item in items]

    live = plan()
    assert verdicts(live) == {
        **dict.fromkeys(("orphan", "widget", "later-stage"), ("collect", "owner-gone")),
        "opted-out": ("keep", "opted-out"),
        "malformed": ("hold", "malformed-link"),
        "mounted": ("wait", "in-use"),
        "ending": ("wait", "terminating"),
        "expired": ("collect", "expired"),
        "not-due": ("wait", "not-due"),
    }
    for form in ("yaml", "json"):
        assert plan("-f", tmp_path / form, kubeconfig=False) == live
