"""gcd's tags as Compute Engine labels."""

import math
import random

import pytest

from gcd.cloud.gcp.labels import tags_of, with_tags
from gcd.core.disks import tags
from gcd.core.model import keys
from gcd.policy.moment import DAY, parse_moment
from tests.support.gce import check_labels

CLUSTER = "0b8f6a3e-5d1c-4e7a-9f20-3c4d5e6f7a8b"
RECORD = tags.Record("9007199254740993", CLUSTER, "Retain", True, "0123456789abcdef")
KEY = f"gcd-cluster-{CLUSTER}"
# What disks carry today. A change here needs a new version, and a reader for this one.
VERSION_1 = {
    KEY: "v1n03-v1_20disk_3d9007199254740993_20pv_3d0b8f6a3e-5d1c-4e7a-9f",
    f"{KEY}_2": "20-3c4d5e6f7a8b_20reclaim_3d_52etain_20end_3dseen_20wait_3d0123",
    f"{KEY}_3": "456789abcdef",
    "gcd-volume": "pvc-1",
    "gcd-claim": "v1n01-shop_2fdata",
    "gcd-orphaned-since": "2027-02-25t093000z",
}
PIECES = (
    *"abz019-_ =:./@%AZé",
    "_2",
    "_5f",
    "v1n02-",
    "2027-02-25t093000z",
    "2027-02-25T09:30:00Z",
)


def test_the_stored_spelling_stays():
    own = tags.record_tag(RECORD, CLUSTER) | {tags.VOLUME: "pvc-1", tags.CLAIM: "shop/data"}
    own[keys.ORPHANED_SINCE] = "2027-02-25T09:30:00Z"
    assert with_tags({}, own) == VERSION_1
    assert tags_of(VERSION_1) == own


def test_any_value_is_legal_and_reads_back_over_any_earlier_one():
    chance = random.Random(14)
    names = (tags.RECORD + CLUSTER, tags.VOLUME, tags.CLAIM, keys.KEEP, keys.KEEP_UNTIL)
    labels, wanted = {"team": "data", "empty": ""}, {}
    for _ in range(2000):
        size = chance.choice((0, 1, 1, 2, 9, 18, 30, 60))
        change = {chance.choice(names): "".join(chance.choices(PIECES, k=size))[:256]}
        if not all(value.strip() for value in change.values() if value):
            continue
        labels = with_tags(labels, change)
        wanted = {key: value for key, value in (wanted | change).items() if value}
        check_labels(labels)
        assert tags_of(labels) == {"team": "data", "empty": ""} | wanted
    assert with_tags(labels, dict.fromkeys(names, "")) == {"team": "data", "empty": ""}


@pytest.mark.parametrize(
    "damage",
    [
        {f"{KEY}_2": None},
        {f"{KEY}_3": None},
        {f"{KEY}_2": VERSION_1[f"{KEY}_2"][1:]},
        {f"{KEY}_3": "_zz"},
        {KEY: VERSION_1[KEY].replace("v1n", "v2n")},
    ],
)
def test_a_damaged_or_later_record_is_unreadable_yet_names_its_cluster(damage):
    found = tags_of({key: value for key, value in (VERSION_1 | damage).items() if value})
    assert tags.read_record(found, CLUSTER) == tags.Unreadable()
    assert tags.other_clusters(found, "another") == [CLUSTER]


@pytest.mark.parametrize(
    ("labels", "key"),
    [
        ({"gcd-keep": "true"}, keys.KEEP),
        ({"gcd-keep": ""}, keys.KEEP),
        ({"gcd-keep": "false", "gcd_keep": "yes"}, keys.KEEP),
        ({"gcd-keep": "true", "gcd_keep": "false"}, keys.KEEP),
        ({"gcd-keep": "false"}, ""),
        ({"helm-sh-resource-policy": "keep"}, "helm.sh/resource-policy"),
        ({"kor_used": "true"}, "kor/used"),
        ({"kor_used": "false"}, ""),
        ({"argocd-argoproj-io-sync-options": "delete-false"}, "argocd.argoproj.io/sync-options"),
    ],
)
def test_an_opt_out_reaches_the_core_and_can_be_restored(labels, key):
    assert tags.opt_out(tags_of(labels)) == key
    check_labels(again := with_tags({}, tags_of(labels)))
    assert tags.opt_out(tags_of(again)) == key


def test_a_persons_keep_until_is_read_and_the_later_of_two_counts():
    def until(value):
        return keys.kept_until(tags_of({"gcd-keep-until": value}))

    day = parse_moment("2027-02-25")
    assert until("2027-02-25") == day + DAY
    assert until("2027-02-25t010000z") == day + 3600
    assert until("soon") == until("") == math.inf
    both = {"gcd-keep-until": "2020-01-01", "gcd_keep_until": "2027-02-25"}
    assert keys.kept_until(tags_of(both)) == day + DAY
