"""moto's server on loopback, standing in for EC2, its load balancers and S3."""

import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import urllib3

from gcd.sandbox.errors import SandboxError, missing_extra
from gcd.sandbox.processes import Child, is_listening, reserved_port, scratch_folder

REGION = "eu-west-1"
# With these, boto3 finds no real account: not in a file, nor at the instance metadata address.
DUMMY_ACCOUNT = {
    "AWS_ACCESS_KEY_ID": "sandbox",
    "AWS_SECRET_ACCESS_KEY": "sandbox",
    "AWS_DEFAULT_REGION": REGION,
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}


@dataclass(frozen=True)
class Moto:
    url: str

    @property
    def env(self) -> dict[str, str]:
        """The variables that point boto3 here. Drop any other `AWS_*` ones first."""
        return {**DUMMY_ACCOUNT, "AWS_ENDPOINT_URL": self.url}

    def client(self, service: str, region: str = REGION) -> Any:
        import boto3
        from botocore.config import Config

        session = boto3.Session("sandbox", "sandbox", region_name=region)
        return session.client(service, endpoint_url=self.url, config=Config(proxies={}))

    def reset(self) -> None:
        """Forget everything that was made."""
        response = urllib3.request("POST", f"{self.url}/moto-api/reset", timeout=60)
        if response.status != 200:
            raise SandboxError(f"moto answered {response.status} to a reset")


@contextmanager
def moto_server() -> Iterator[Moto]:
    for module in ("moto", "flask", "flask_cors"):
        if importlib.util.find_spec(module) is None:
            raise missing_extra(module)
    with scratch_folder() as folder, reserved_port() as port:
        server = Child(
            [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)],
            folder / "moto.log",
            # Its stock images come with over a thousand snapshots, and take seconds to load.
            env={**os.environ, **DUMMY_ACCOUNT, "MOTO_EC2_LOAD_DEFAULT_AMIS": "false"},
            name="moto",
        )
        try:
            server.wait_for(lambda: is_listening(port), "moto to listen")
            yield Moto(f"http://127.0.0.1:{port}")
        finally:
            server.kill()
