"""Running `gcd restore`, on a journal that a test has written."""

import json

import pytest

from tests.support.records import RELEASED_JOURNAL, record_of, write_journal

STAGES = {"Deployment": 3, "Pod": 3, "Job": 3, "Widget": 2, "Namespace": 6}
STAGES |= dict.fromkeys(["Secret", "ServiceAccount", "Role", "RoleBinding"], 5)
KEEP = {"gcd/keep": "until-owner"}


def restore(gcd, *args, status=0, **options):
    done = gcd.run("restore", *args, "-o", "json", **options)
    assert done.returncode == status, done.stdout + done.stderr
    return {item["name"]: item for item in json.loads(done.stdout)["items"]}


def results(items):
    return {name: item["result"] for name, item in items.items()}


@pytest.fixture
def collect(api, gcd):
    """Journal and delete a parent and its children, as the daemon and Kubernetes would."""

    def record(body, **fields):
        return record_of(api.get(body), stage=STAGES.get(body["kind"], 4), **fields)

    def run(parent, *children):
        along = {"went_with": parent["metadata"]["uid"], "reason": "second-hand"}
        records = [*(record(child, **along) for child in children), record(parent)]
        write_journal(gcd.journal, records, keyFile=str(key))
        for body in (parent, *children):
            api.delete(body)
        api.wait_gone(parent, *children)

    key = RELEASED_JOURNAL / "key"
    gcd.config({"journal": {"keyFile": str(key)}})
    return run


def references(body):
    return [reference["uid"] for reference in body["metadata"].get("ownerReferences", ())]
