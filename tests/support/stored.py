"""Reading what a test's gcd keeps in its state ConfigMap."""

import json


def _data(api, gcd):
    found = api.get("v1", "ConfigMap", gcd.name, gcd.namespace)
    return found["data"] if found else {}


def stored_state(api, gcd):
    return json.loads(_data(api, gcd).get("state.json", "{}"))


def stored_policy(api, gcd):
    """The breaker's state for the policy that `scene` makes."""
    state = stored_state(api, gcd)
    return state["policies"].get("tenants", {}) if state else {}


def published(api, gcd):
    """The bulletin, as text."""
    return _data(api, gcd).get("status.json", "")
