"""Pauses, partial approvals and side notes, as the state holds them and the core obeys them."""

from functools import partial

import msgspec
import pytest

from gcd.cli.errors import CommandError
from gcd.cli.waves.choice import heads_within, named_heads, refuse_strays
from gcd.core.model import keys
from gcd.core.model.reasons import Reason
from gcd.core.model.side_notes import MOST_SIDE_NOTES, with_changes
from gcd.core.model.state import Pause, State, Trip, decode_state
from gcd.core.reading.side_notes import noted_traits
from gcd.inspect.verdict_items import Listing
from gcd.repair.approve import approve_wave, held_wave, whole_wave
from gcd.repair.pause import MOST_PAUSES, TooManyPausesError, paused, resumed, resumption
from gcd.sandbox import bodies
from tests.support.core import CATALOG, POLICY, START, Table, ref_of, tenant

AT_ONCE = POLICY | {"grace": "0s", "unseenGrace": "0s"}
OTHER = AT_ONCE | {"name": "teams", "owner": {"kind": "Tenant", "name": {"label": "team"}}}


def orphan(table, name, namespace="shared", **labels):
    return table.put(bodies.config_map(name, namespace, labels=labels))


def going(table):
    return {name for name, verdict in table.judge().items() if verdict.action}


def test_a_policys_pause_stops_all_that_it_covers_and_nothing_else():
    table = Table(AT_ONCE, OTHER)
    orphan(table, "tenants", tenant="gone")
    orphan(table, "teams", team="gone")
    orphan(table, "both", tenant="gone", team="gone")
    assert going(table) == {"tenants", "teams", "both"}
    for policy, free in (("teams", "tenants"), ("tenants", "teams")):
        table.world.controls = paused(State(), Pause(START, policy=policy))
        assert going(table) == {free}
        assert table.judge()["both"].reason is Reason.PAUSED


def test_pauses_keep_their_own_reasons_and_ends():
    state = paused(State(), Pause(START, "restore", "ann"))
    state = paused(state, Pause(START + 1, "migration", "bob", until=START + 60))
    state = paused(state, Pause(START + 2, "audit", "ann", policy="tenants"))
    assert [each.why for each in state.all_pauses] == ["restore", "migration", "audit"]
    assert [each.why for each in state.at(START + 60).all_pauses] == ["restore", "audit"]
    state = resumed(state, "", resumption(START + 3, "cy", "", "over"))
    assert (state.pause, state.pause_of(["tenants"]).why) == (None, "audit")
    assert (state.acts[-1].by, state.acts[-1].what) == ("cy", "resumed gcd")


def test_only_a_policys_pause_is_stored_in_a_version_that_stops_an_earlier_release():
    whole = paused(State(), Pause(START))
    one = paused(whole, Pause(START, policy="tenants"))
    lifted = resumed(one, "tenants", resumption(START, "", "tenants", ""))
    assert [each.version for each in (whole, one, lifted)] == [1, 2, 1]
    assert decode_state(msgspec.json.encode(one).decode()) == one


def test_a_full_list_of_pauses_never_refuses_the_one_that_stops_everything():
    state = State()
    for number in range(MOST_PAUSES):
        state = paused(state, Pause(START, str(number), policy="tenants"))
    with pytest.raises(TooManyPausesError):
        paused(state, Pause(START, "one more", policy="tenants"))
    assert paused(state, Pause(START, "incident")).pause.why == "incident"


@pytest.fixture
def tripped():
    table = Table(AT_ONCE)
    orphan(table, "shop-a", tenant="shop")
    orphan(table, "shop-b", "elsewhere", tenant="shop")
    orphan(table, "blog-a", tenant="blog")
    table.world.controls = State().changing("tenants", trip=Trip(START, "too many"))
    table.now += 1
    assert not going(table)
    return table


def held(table):
    return Listing.of(held_wave(table.world.board, "tenants"), table.world, table.now)


@pytest.mark.parametrize("spelling", ["tenant/shop", "Tenant.example.com/shop", "TENANTS/shop"])
def test_approving_one_owner_releases_only_what_it_had_then(tripped, spelling):
    world = tripped.world
    wave = whole_wave(world, "tenants", named_heads([spelling], held(tripped), CATALOG, ""))
    world.controls = approve_wave(
        world.controls, world.rules.config, "tenants", wave, tripped.now, in_part=True
    )
    orphan(tripped, "shop-later", tenant="shop")
    assert going(tripped) == {"shop-a", "shop-b"}
    assert world.controls.of("tenants").trip


@pytest.mark.parametrize("text", ["tenant/sho", "tenant/Shop", "widget/shop", "shop", "tenant/"])
def test_an_owner_that_is_not_held_is_an_error(tripped, text):
    with pytest.raises(CommandError):
        named_heads([text], held(tripped), CATALOG, "")


def test_a_namespace_releases_no_owner_that_has_objects_elsewhere(tripped):
    assert heads_within("shared", held(tripped)) == {ref_of(tenant("blog"))}
    with pytest.raises(CommandError, match="nothing was approved"):
        heads_within("elsewhere", held(tripped))


def note(table, body, changes, notes=()):
    """Store a side note, and read the object again."""
    meta = body["metadata"]
    notes = with_changes(dict(notes), ref_of(body), meta["uid"], meta["resourceVersion"], changes)
    table.index.amendments = {
        uid: partial(noted_traits, note=each, instance="gcd") for uid, each in notes.items()
    }
    table.index.put(msgspec.structs.replace(table.index.get(ref_of(body))), table.now)
    return notes


def test_a_noted_keep_holds_until_it_is_taken_off_and_never_hides_a_persons():
    table = Table(AT_ONCE)
    role = table.put(bodies.cluster_role("role", labels={"tenant": "gone"}))
    notes = note(table, role, {keys.KEEP: keys.UNTIL_OWNER})
    table.put(role)
    assert table.judge()["role"].reason is Reason.KEPT_UNTIL_OWNER
    note(table, role, {keys.KEEP: None}, notes)
    assert table.judge()["role"].outcome == "collect"
    for value in (keys.UNTIL_OWNER, "true"):
        role["metadata"]["annotations"] = {keys.KEEP: value}
        table.put(role)
        assert table.judge()["role"].outcome == "keep"


def test_a_noted_mark_is_not_a_namesakes():
    table = Table(POLICY)
    role = table.put(bodies.cluster_role("role", labels={"tenant": "gone"}))
    note(table, role, table.judge()["role"].action.patch["metadata"]["annotations"])
    assert table.judge()["role"].action is None
    table.put(bodies.cluster_role("role", labels={"tenant": "gone"}))
    assert table.index.get(ref_of(role)).traits.mark is None


def test_no_side_note_is_dropped_to_make_room_for_another():
    ref, notes = ref_of(bodies.cluster_role("role")), {}
    for number in range(MOST_SIDE_NOTES):
        notes = with_changes(notes, ref, str(number), "1", {keys.KEEP: keys.UNTIL_OWNER})
    assert with_changes(notes, ref, "new", "1", {"key": "value"}) == notes
    notes = with_changes(notes, ref, "7", "2", {keys.KEEP: None})
    assert not notes["7"].present
    assert with_changes(notes, ref, "new", "1", {"key": "value"}) == notes


def test_a_later_note_does_not_lift_a_keep_that_a_person_put_on_again():
    table = Table(POLICY)
    role = table.put(bodies.cluster_role("role", labels={"tenant": "gone"}))
    notes = note(table, role, {keys.KEEP: None})
    mark = table.judge()["role"].action.patch["metadata"]["annotations"]
    notes = note(table, role, mark, notes)
    role["metadata"]["annotations"] = {keys.KEEP: keys.UNTIL_OWNER}
    table.put(role)
    note(table, role, dict.fromkeys(mark), notes)
    assert table.judge()["role"].reason is Reason.KEPT_UNTIL_OWNER


def test_a_pause_that_status_shows_is_obeyed_however_it_was_stored():
    table = Table(AT_ONCE)
    orphan(table, "a", tenant="gone")
    table.world.controls = decode_state('{"version": 1, "pauses": [{"at": 1}]}')
    assert table.world.controls.all_pauses
    assert not going(table)


def test_a_paused_policys_object_does_not_go_along_with_another_policys():
    table = Table(AT_ONCE, OTHER)
    owners = [orphan(table, "shared", tenant="gone")]
    table.put(bodies.config_map("child", "shared", labels={"team": "gone"}, owners=owners))
    table.world.controls = paused(State(), Pause(START, policy="teams"))
    assert not going(table)
    assert "policy teams is paused" in table.judge()["shared"].message
    table.world.controls = paused(table.world.controls, Pause(START))
    assert table.judge()["shared"].reason is Reason.PAUSED
    table.world.controls = State()
    assert going(table)


def test_a_pause_holds_what_a_policy_links_though_another_finds_it_expired():
    ttl = {"name": "ttl", "objects": [{"kind": "ConfigMap"}], "expire": {"after": "1h"}}
    table = Table(AT_ONCE, ttl | {"grace": "0s", "despite": ["owner"]})
    table.put(tenant("shop"))
    orphan(table, "old", tenant="shop")
    table.judge()
    table.now += 7200
    assert table.judge()["old"].outcome == "collect"
    table.world.controls = paused(State(), Pause(START, policy="tenants"))
    assert table.judge()["old"].reason is Reason.PAUSED


def test_an_owner_with_objects_outside_the_namespace_given_is_not_released(tripped):
    with pytest.raises(CommandError, match="outside the namespace shared"):
        refuse_strays({ref_of(tenant("shop"))}, "shared", held(tripped))
    refuse_strays({ref_of(tenant("blog"))}, "shared", held(tripped))
