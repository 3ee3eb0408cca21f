"""A command that finds more than one gcd names them, and picks none."""

from unittest.mock import AsyncMock

import pytest

from gcd.cli.access.session import session_on
from gcd.cli.errors import CommandError
from gcd.cli.journals.journal_pod import find_pod
from gcd.core.model import keys
from gcd.inspect.manifests.cluster import FileCluster
from gcd.inspect.shell import Shell
from gcd.sandbox import bodies
from tests.support.core import CATALOG, ref_of


@pytest.mark.parametrize(
    "search",
    [
        lambda cluster: session_on(cluster, Shell(), None),
        lambda cluster: find_pod(cluster, None, None, restoring=False),
    ],
)
async def test_the_first_ten_are_named(search):
    own = {"labels": {keys.APP_NAME: "gcd"}}
    leases = [
        bodies.resource("coordination.k8s.io/v1", "Lease", "gcd", team, **own)
        for team in "abcdefghijk"
    ]
    cluster = FileCluster(CATALOG, {ref_of(lease): lease for lease in leases})
    cluster.namespace, cluster.clock = "default", AsyncMock()

    with pytest.raises(CommandError) as caught:
        await search(cluster)

    assert str(caught.value) == (
        "several instances of gcd are here: a/gcd, b/gcd, c/gcd, d/gcd, e/gcd, f/gcd, g/gcd, "
        "h/gcd, i/gcd, j/gcd; choose one with --gcd-namespace and --gcd-name"
    )
