"""The gate that journals each destructive write."""

import time
from random import Random

from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Action, Operation, Verdict
from gcd.engine.engine import Engine
from gcd.journal.store import open_journal
from gcd.policy.schema import Config
from gcd.ports.journal import Search
from gcd.ports.writes import Write
from gcd.sandbox import bodies
from tests.support.core import ref_of
from tests.support.records import settings


def deletion(name, text):
    body = bodies.config_map(name, "ns", data={"k": text})
    verdict = Verdict(ref_of(body), name, "v1", "policy", None, "collect", Reason.OWNER_GONE, "")
    return Write(verdict, Action(Operation.DELETE), body=body)


async def test_a_body_that_cannot_be_encoded_stops_only_its_own_deletion(tmp_path):
    journal = await open_journal(settings(tmp_path / "journal.db"))
    config = Config.model_validate({"instance": {"namespace": "default"}})
    engine = Engine(config, None, clock=time.time, random=Random(0), journal=journal)
    odd, plain = deletion("odd", "\ud800"), deletion("plain", "text")
    await engine.journal_gate.admit([odd, plain])
    recorded = [record.subject.name for record in await journal.search(Search())]
    await journal.close()
    assert (odd.result, plain.result, recorded) == ("failed", "pending", ["plain"])
    assert "can't encode ConfigMap/ns/odd" in odd.detail
