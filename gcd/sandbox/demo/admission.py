"""The admission policy for busy queues. config/admission links to the file that is kept here."""

from importlib.resources import files

from ruamel.yaml import YAML

from gcd.core.model.objects import Body
from gcd.sandbox.api import Api

COLLECTOR = "system:serviceaccount:kube-system:generic-garbage-collector"


def policy_objects() -> list[Body]:
    text = files(__package__).joinpath("protect-busy-queues.yaml").read_text()
    return list(YAML(typ="safe", pure=True).load_all(text))


def refuses(api: Api, target: Body, user: str = COLLECTOR) -> bool:
    """Whether the policy would refuse this user's delete. It is only a dry run."""
    identity = {"Impersonate-User": user, "Impersonate-Group": "system:masters"}
    answer = api.request(
        "DELETE", api.path(target), {"dryRun": ["All"]}, headers=identity, check=False
    )
    return answer.status == 403 and b"gcd-protect-" in answer.data
