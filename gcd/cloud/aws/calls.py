"""Calling AWS through boto3: one attempt, off the event loop, with every failure a CloudError."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import boto3
from botocore import exceptions, xform_name
from botocore.config import Config
from botocore.parsers import ResponseParserError
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_random_exponential

from gcd import __version__
from gcd.cloud.threads import off_loop
from gcd.ports.cloud import Cause, CloudError

T = TypeVar("T")

CONNECTIONS = 16  # to each service

_IAM_NAMES = {"elb": "elasticloadbalancing", "elbv2": "elasticloadbalancing"}
# An account may leave what AWS manages, as for EKS Auto Mode, out of these lists.
_MAY_HIDE = ("DescribeInstances", "DescribeVolumes")
_NO_PERMISSION = {"UnauthorizedOperation", "AccessDenied", "AccessDeniedException"}
_CAUSES: dict[str, Cause] = {
    **dict.fromkeys(("AuthFailure", "ExpiredToken", "RequestExpired"), "denied"),
    **dict.fromkeys(("InvalidClientTokenId", "OptInRequired", "Blocked"), "denied"),
    **dict.fromkeys(("RequestLimitExceeded", "Throttling", "ThrottlingException"), "throttled"),
    **dict.fromkeys(("TooManyRequestsException", "DependencyThrottle"), "throttled"),
    "SnapshotCreationPerVolumeRateExceeded": "throttled",
    "ConcurrentSnapshotLimitExceeded": "throttled",
    **dict.fromkeys(("InvalidVolume.NotFound", "InvalidSnapshot.NotFound"), "missing"),
    **dict.fromkeys(("LoadBalancerNotFound", "TargetGroupNotFound"), "missing"),
    **dict.fromkeys(("ListenerNotFound", "InvalidGroup.NotFound"), "missing"),
    **dict.fromkeys(("ResourceInUse", "DependencyViolation"), "busy"),
}


class AwsError(CloudError):
    """A refusal, with AWS's code for it."""

    def __init__(self, message: str, cause: Cause, code: str) -> None:
        super().__init__(message, cause)
        self.code = code


class Aws:
    """The services of one region."""

    def __init__(self, region: str | None, setting: str) -> None:
        """Blocks. `setting` is where a person can give the region."""
        with _explaining("ec2", "DescribeRegions", "AWS"):
            self.region: str = region or boto3.Session().region_name
        if not self.region:
            raise CloudError(f"no AWS region: set {setting}, or AWS_DEFAULT_REGION", "denied")
        self._session: Any = None
        self._clients: dict[str, Any] = {}
        self._connecting = threading.Lock()  # a boto3 session is not thread-safe

    async def call(
        self, service: str, action: str, read: Callable[[Any], T], /, **parameters: Any
    ) -> T:
        """What `read` makes of the answer. If it fails, the answer was not AWS's."""

        def call() -> T:
            with _explaining(service, action):
                return read(getattr(self._client(service), xform_name(action))(**parameters))

        try:
            return await off_loop(call)
        except CloudError as error:
            if error.cause == "denied":
                self._session = None  # a new one looks for credentials again
            raise

    async def call_patiently(
        self, service: str, action: str, read: Callable[[Any], T], /, **parameters: Any
    ) -> T:
        """For one of many calls. If it is throttled, repeating them all would be throttled too."""
        retrying = AsyncRetrying(
            retry=retry_if_exception(
                lambda x: isinstance(x, CloudError) and x.cause == "throttled"
            ),
            stop=stop_after_attempt(4),
            wait=wait_random_exponential(0.5),
            reraise=True,
        )
        return await retrying(self.call, service, action, read, **parameters)

    def _client(self, service: str) -> Any:
        with self._connecting:
            if (session := self._session) is None:
                session, self._clients = boto3.Session(), {}
                self._session = session
            if service not in self._clients:
                config = Config(
                    connect_timeout=5,
                    read_timeout=30,
                    # botocore's own retries would take a second snapshot after a lost answer.
                    retries={"mode": "standard", "total_max_attempts": 1},
                    max_pool_connections=CONNECTIONS,
                    user_agent_extra=f"gcd/{__version__}",
                )
                client = session.client(service, self.region, config=config)
                for action in _MAY_HIDE:
                    client.meta.events.register(f"before-call.ec2.{action}", _ask_for_hidden)
                self._clients[service] = client
            return self._clients[service]


def _ask_for_hidden(params: dict[str, Any], **_: object) -> None:
    """It goes straight into the request, since an older botocore refuses the parameter."""
    params["body"]["IncludeManagedResources"] = "true"


@contextmanager
def _explaining(service: str, action: str, name: str = "") -> Iterator[None]:
    name = name or f"{_IAM_NAMES.get(service, service)}:{action}"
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
    return AwsError(f"{name} failed: {code}: {text}", cause, code)


def _line(text: object) -> str:
    return " ".join(str(text).split())[:300]
