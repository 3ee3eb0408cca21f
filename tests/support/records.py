"""Journal records, for tests that need a journal but no daemon."""

import asyncio
import time
import uuid
from pathlib import Path

from gcd.core.model.refs import Ref
from gcd.journal.store import open_journal
from gcd.policy import schema
from gcd.ports.journal import Record, StoredOwner
from tests.support.core import ref_of

OWNER = Ref("Tenant.example.com", "", "acme")
# Written by release 10b4edf, to each store. records.json is what that release read back.
RELEASED_JOURNAL = Path(__file__).parents[1] / "released" / "journal"


def record_of(body, **fields):
    defaults = {
        "id": uuid.uuid4().hex,
        "time": time.time(),
        "operation": "delete",
        "policy": "tenants",
        "subject": ref_of(body),
        "api_version": body["apiVersion"],
        "uid": body["metadata"].get("uid", "uid"),
        "owner": OWNER,
        "stage": 4,
        "reason": "owner-gone",
        "message": "its owner is gone",
        "trace_id": "",
        "body": body,
        "result": "done",
    }
    fields = defaults | fields
    return Record(**fields | {"owner": fields["owner"] and StoredOwner(*fields["owner"].parts)})


def settings(path=None, **more):
    return schema.Journal.model_validate({"path": str(path), **more} if path else more)


def write_journal(path, records, **more):
    async def write():
        journal = await open_journal(settings(path, **more))
        await journal.record(records)
        await journal.close()

    asyncio.run(write())
