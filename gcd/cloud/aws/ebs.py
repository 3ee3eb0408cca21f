"""Amazon EBS, through boto3."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import boto3
from botocore import exceptions, xform_name
from botocore.config import Config
from botocore.parsers import ResponseParserError

from gcd import __version__
from gcd.cloud.aws import ebs_shapes
from gcd.cloud.prices import Prices
from gcd.cloud.threads import off_loop
from gcd.core.disks.model import Disk, Snapshot
from gcd.core.disks.tags import RESTORED_FROM
from gcd.core.model.marks import digest
from gcd.core.model.objects import Body
from gcd.policy.volumes import Volumes
from gcd.ports.cloud import Cause, CloudError

T = TypeVar("T")

PAGE = 500

_NO_PERMISSION = {"UnauthorizedOperation", "AccessDenied", "AccessDeniedException"}
_CAUSES: dict[str, Cause] = {
    **dict.fromkeys(("AuthFailure", "ExpiredToken", "RequestExpired"), "denied"),
    **dict.fromkeys(("InvalidClientTokenId", "OptInRequired", "Blocked"), "denied"),
    **dict.fromkeys(("RequestLimitExceeded", "Throttling", "ThrottlingException"), "throttled"),
    "SnapshotCreationPerVolumeRateExceeded": "throttled",
    "ConcurrentSnapshotLimitExceeded": "throttled",
    **dict.fromkeys(("InvalidVolume.NotFound", "InvalidSnapshot.NotFound"), "missing"),
}


class Ebs:
    most_ids = 190  # EC2 takes 200 values in all of a call's filters

    def __init__(self, settings: Volumes) -> None:
        """Blocks."""
        self._prices = Prices.load("aws/ebs_prices.json")
        self._client: Any = None
        with _explaining("DescribeVolumes"):
            self.region: str = settings.region or boto3.Session().region_name
        if not self.region:
            raise CloudError("no AWS region: set volumes.region, or AWS_DEFAULT_REGION", "denied")

    def volume_spec(self, disk: Disk, earlier: Body) -> Body:
        return ebs_shapes.volume_spec(disk, earlier)

    def monthly_cost(self, disk: Disk, settings: Volumes) -> float | None:
        return self._prices.monthly_cost(disk, settings)

    async def account(self) -> str:
        def call() -> str:
            with _explaining("GetCallerIdentity", "sts"):
                return str(self._new_client("sts").get_caller_identity()["Account"])

        return await off_loop(call)

    async def list_disks(self, disks: Sequence[str] | None, token: str) -> tuple[list[Disk], str]:
        return await self._call("DescribeVolumes", _disks, **_page({"volume-id": disks}, token))

    async def list_snapshots(
        self, tag: str, disks: Sequence[str] | None, token: str
    ) -> tuple[list[Snapshot], str]:
        page = _page({"tag-key": [tag], "volume-id": disks}, token)
        return await self._call("DescribeSnapshots", _snapshots, OwnerIds=["self"], **page)

    async def tag_disk(self, disk: str, tags: Mapping[str, str], uid: str = "") -> None:
        await self._call("CreateTags", bool, Resources=[disk], Tags=_pairs(tags))

    async def create_snapshot(self, disk: str, tags: Mapping[str, str], uid: str = "") -> Snapshot:
        return await self._call(
            "CreateSnapshot",
            ebs_shapes.snapshot_of,
            VolumeId=disk,
            Description=f"Taken by gcd before it deleted {disk}",
            TagSpecifications=[{"ResourceType": "snapshot", "Tags": _pairs(tags)}],
        )

    async def delete_disk(self, disk: str, uid: str = "") -> None:
        await self._call("DeleteVolume", bool, VolumeId=disk)

    async def delete_snapshot(self, snapshot: str) -> None:
        await self._call("DeleteSnapshot", bool, SnapshotId=snapshot)

    async def restore_disk(self, snapshot: str, like: Disk, tags: Mapping[str, str]) -> Disk:
        filters = {"snapshot-id": [snapshot], f"tag:{RESTORED_FROM}": [tags[RESTORED_FROM]]}
        found, token = await self._call("DescribeVolumes", _disks, **_page(filters, ""))
        while token and not found:
            found, token = await self._call("DescribeVolumes", _disks, **_page(filters, token))
        if earlier := [disk for disk in found if disk.state != "deleting"]:
            return earlier[0]
        options: dict[str, Any] = {"MultiAttachEnabled": True} if like.multi_attach else {}
        if like.iops and like.type in ("gp3", "io1", "io2"):
            options["Iops"] = like.iops
        if like.throughput and like.type == "gp3":
            options["Throughput"] = like.throughput
        own = {key: value for key, value in tags.items() if not key.startswith("aws:")}
        return await self._call(
            "CreateVolume",
            ebs_shapes.disk_of,
            SnapshotId=snapshot,
            AvailabilityZone=like.zone,
            VolumeType=like.type,
            Size=like.gib,
            # It covers a list that lags. For longer, it would name a disk deleted since.
            ClientToken=digest((snapshot, str(time.time() // 600))),
            TagSpecifications=[{"ResourceType": "volume", "Tags": _pairs(own)}],
            **options,
        )

    async def _call(self, action: str, read: Callable[[Any], T], **parameters: Any) -> T:
        def call() -> T:
            with _explaining(action):
                return read(getattr(self._connect(), xform_name(action))(**parameters))

        try:
            return await off_loop(call)
        except CloudError as error:
            if error.cause == "denied":
                self._client = None  # a new one looks for credentials again
            raise

    def _connect(self) -> Any:
        self._client = client = self._client or self._new_client("ec2")
        return client

    def _new_client(self, service: str) -> Any:
        # botocore's own retries would take a second snapshot after a lost answer.
        return boto3.Session().client(
            service,
            region_name=self.region,
            config=Config(
                connect_timeout=5,
                read_timeout=30,
                retries={"mode": "standard", "total_max_attempts": 1},
                user_agent_extra=f"gcd/{__version__}",
            ),
        )


def _page(filters: Mapping[str, Sequence[str] | None], token: str) -> dict[str, Any]:
    """Filters, since one unknown id among VolumeIds fails the whole call."""
    given = {name: list(values) for name, values in filters.items() if values is not None}
    assert all(given.values()), "an empty filter would select everything"
    page = {"MaxResults": PAGE, "Filters": [{"Name": k, "Values": v} for k, v in given.items()]}
    return page | {"NextToken": token} if token else page


def _disks(answer: Any) -> tuple[list[Disk], str]:
    items = [item for item in answer["Volumes"] if item["State"] != "deleted"]
    return list(map(ebs_shapes.disk_of, items)), answer.get("NextToken") or ""


def _snapshots(answer: Any) -> tuple[list[Snapshot], str]:
    return list(map(ebs_shapes.snapshot_of, answer["Snapshots"])), answer.get("NextToken") or ""


def _pairs(tags: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"Key": key, "Value": value} for key, value in tags.items()]


@contextmanager
def _explaining(action: str, service: str = "ec2") -> Iterator[None]:
    name = f"{service}:{action}"
    try:
        yield
    except exceptions.ClientError as error:
        raise _refusal(name, action, error) from None
    except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError):
        message = f"no AWS credentials for {name}: give gcd a role, a profile or an access key"
        raise CloudError(message, "denied") from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
        raise CloudError(f"{name} got no answer: {_line(error)}", "unanswered") from None
    except (ResponseParserError, KeyError):
        raise CloudError(
            f"{name} got an answer that is not {service.upper()}'s", "unanswered"
        ) from None
    except (exceptions.BotoCoreError, ValueError, OSError, RuntimeError) as error:
        raise CloudError(f"{name} can't be called: {_line(error)}", "denied") from None
    except Exception as error:  # botocore trips over odd XML, such as a proxy's error page
        message = f"{name} got an answer that can't be read: {_line(repr(error))}"
        raise CloudError(message, "unanswered") from None


def _refusal(name: str, action: str, error: Any) -> CloudError:
    details = error.response.get("Error", {})
    code, text = details.get("Code", ""), _line(details.get("Message", ""))
    if error.operation_name != action:
        return CloudError(f"no AWS credentials for {name}: {code}: {text}", "denied")
    if code in _NO_PERMISSION:
        # AWS's own text differs with each call, and would be logged each time.
        tagging = (
            " (or ec2:CreateTags with it)" if action in ("CreateSnapshot", "CreateVolume") else ""
        )
        return CloudError(f"AWS denies {name}{tagging}: allow it in the IAM policy", "denied")
    status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    cause = _CAUSES.get(code, "unanswered" if status >= 500 else "rejected")
    return CloudError(f"{name} failed: {code}: {text}", cause)


def _line(text: object) -> str:
    return " ".join(str(text).split())[:300]
