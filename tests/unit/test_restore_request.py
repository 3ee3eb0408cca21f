"""How `restore` reads its arguments."""

import pytest

from gcd.cli.errors import CommandError
from gcd.cli.journals.restore_request import parse_request
from gcd.core.model.refs import Ref


def request(names=(), owners=(), policy="", since=None):
    return parse_request(names, owners, policy, "", since, None, [])


@pytest.mark.parametrize("words", ["cm a b", "cm/a ConfigMap/b", "cm a b a"])
def test_names_are_read_as_kubectl_reads_them(words):
    assert request(words.split()).objects == [Ref("ConfigMap", "", name) for name in "ab"]


def test_an_owner_may_be_two_words():
    assert request(["acme"], ["tenant"]) == request([], ["tenant/acme"])


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({}, "give either"),
        ({"since": "1h"}, "give either"),
        ({"names": ["cm/a"], "owners": ["tenant/acme"]}, "give either"),
        ({"policy": "tenants"}, "--policy needs --since"),
        ({"names": ["cm"]}, "'cm' is not KIND/NAME"),
        ({"names": ["cm/a", "b"]}, "'b' is not KIND/NAME"),
        ({"names": ["cm", "secret/b"]}, "or one KIND and names"),
    ],
)
def test_bad_usage_names_its_cause(given, cause):
    with pytest.raises(CommandError, match=cause) as raised:
        request(**given)
    assert raised.value.status == 2
