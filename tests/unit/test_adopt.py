"""`gcd.adopt`, with no cluster."""

import subprocess
import sys

import pytest
from kubernetes_asyncio import client

import gcd

LINK = {"gcd/owner-kind": "Job.batch", "gcd/owner-name": "train", "gcd/owner-namespace": "ml"}


def job(**changes):
    metadata = {"name": "train", "namespace": "ml", "uid": "u1"} | changes
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata}


def model():
    metadata = client.V1ObjectMeta(**job()["metadata"])
    return client.V1Job(api_version="batch/v1", kind="Job", metadata=metadata)


@pytest.mark.parametrize("owner", [job(), model(), model().to_dict()])
def test_models_and_dicts_get_the_same_link_and_shared_labels_are_left_alone(owner):
    shared = {"app": "web"}
    plain = {"metadata": {"name": "a", "labels": shared}}
    typed = client.V1ConfigMap(metadata=client.V1ObjectMeta(name="a", labels=shared))
    assert gcd.adopt(plain, owner) is plain and gcd.adopt(typed, owner) is typed
    assert plain["metadata"] == {"name": "a", "labels": {"app": "web"} | LINK}
    assert (typed.metadata.labels, typed.metadata.annotations) == ({"app": "web"} | LINK, None)
    assert shared == {"app": "web"}


def test_another_owner_takes_overwrite_and_a_pinned_uid_stays():
    child = gcd.adopt({"metadata": {}}, job(), uid=True)
    assert gcd.adopt(child, job())["metadata"]["labels"] == LINK | {"gcd/owner-uid": "u1"}
    for other in (job(name="other"), job(uid="u2")):
        with pytest.raises(ValueError, match=r"already linked to Job\.batch/ml/train.*overwrite"):
            gcd.adopt(child, other)
    assert gcd.adopt(child, job(uid="u2"), overwrite=True)["metadata"]["labels"] == LINK


@pytest.mark.parametrize(
    ("child", "owner", "cause"),
    [
        ({"metadata": {}}, job(uid=None), "the owner has no metadata.uid"),
        ({"metadata": {}}, job(name=""), "the owner has no metadata.name"),
        ({"metadata": {}}, job() | {"apiVersion": None}, "no kind or no apiVersion"),
        ({"metadata": {}}, client.V1Job(metadata=model().metadata), "items of a list"),
        ({"metadata": {}}, "job/train", "the owner is a str"),
        (client.V1ConfigMap(), job(), "the child has no metadata"),
        (job(uid=None), job(), "its own owner"),
    ],
)
def test_what_would_make_a_wrong_link_is_refused(child, owner, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        gcd.adopt(child, owner)


@pytest.mark.parametrize(
    ("owner", "caution"),
    [
        (job(deletionTimestamp="2026-01-01T00:00:00Z"), "is being deleted"),
        (job() | {"apiVersion": "v1", "kind": "Pod"}, "a rollout replaces"),
    ],
)
def test_an_owner_that_will_not_last_is_warned_of(owner, caution):
    with pytest.warns(UserWarning, match=caution):
        gcd.adopt({"metadata": {}}, owner)


def test_importing_gcd_is_light():
    script = (
        "import sys, gcd\n"
        "assert not [name for name in sys.modules if name.startswith('gcd.')]\n"
        "from gcd import adopt\n"
        "assert not {'aiohttp', 'pydantic', 'typer', 'kubernetes_asyncio'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
