"""A live webhook with a wrong path."""

import itertools
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from prometheus_client.parser import text_string_to_metric_families

from gcd.core.model.objects import Body
from gcd.sandbox import bodies
from gcd.sandbox.api import Api
from gcd.sandbox.demo.stage import Scene, Stage, preset
from gcd.sandbox.webhook_server import server_with_no_paths

NAMESPACE = "inteldeviceplugins-system"
SERVICE = "inteldeviceplugins-webhook-service"
CONFIGURATION = "inteldeviceplugins-webhooks"
WEBHOOK = "sgx.mutator.webhooks.intel.com"
PATH = "/pods-sgx"
PODS = 3
_FAILURES = "apiserver_admission_webhook_fail_open_count"


def play(stage: Stage) -> None:
    api = stage.api
    stage.namespaces(NAMESPACE)
    server = server_with_no_paths(api, SERVICE, NAMESPACE, stage.plane.folder)
    port, authority, _ = stage.cleanup.enter_context(server)
    hook = bodies.webhook(
        WEBHOOK,
        (SERVICE, NAMESPACE),
        path=PATH,
        port=port,
        ca=authority,
        resources=["pods"],
        namespaceSelector={"matchLabels": {"kubernetes.io/metadata.name": NAMESPACE}},
        timeoutSeconds=30,
    )
    configuration = api.create(bodies.webhook_configuration(CONFIGURATION, hook))
    pods = (bodies.pod(f"app-{number}", NAMESPACE) for number in itertools.count())

    stage.act("Without gcd")
    stage.step(f"A Pod webhook is up, but is configured with a path that it doesn't serve: {PATH}")
    stage.until(lambda: api.create(next(pods)) and _failed_calls(api), "the webhook")
    before = _failed_calls(api)
    api.create_many(itertools.islice(pods, PODS))
    stage.harm(
        f"{PODS} Pods are created, and the API server's call to the webhook fails for each.",
        lambda: _failed_calls(api) >= before + PODS,
    )

    with _steadily_creating(api, pods):
        stage.doctor("webhook-path", CONFIGURATION, WEBHOOK, PATH)

    stage.act("With gcd")
    since = stage.run_once(preset("webhooks", mode="enforce", grace="0s", unseenGrace="0s"))
    stage.good(
        "gcd deletes nothing: the webhook's Service lives, so this is no garbage.",
        lambda: stage.alive(configuration) and not stage.deleted_by_gcd(since),
    )


@contextmanager
def _steadily_creating(api: Api, pods: Iterator[Body]) -> Iterator[None]:
    """As in a cluster at work, so that the doctor sees the failures go on."""
    done = threading.Event()

    def create() -> None:
        while not done.wait(0.25):
            api.create(next(pods))

    with ThreadPoolExecutor(1) as pool:
        creating = pool.submit(create)
        try:
            yield
        finally:
            done.set()
    creating.result()


def _failed_calls(api: Api) -> float:
    lines = api.request("GET", "/metrics").data.decode().splitlines()
    text = "\n".join(line for line in lines if line.startswith(_FAILURES))
    samples = (s for family in text_string_to_metric_families(text) for s in family.samples)
    return sum(sample.value for sample in samples if sample.labels.get("name") == WEBHOOK)


SCENE = Scene(
    "Intel device plugins: a live webhook has a wrong path",
    "the webhook is a small HTTPS server that answers 404.",
    "doctor named the webhook and its path, and gcd deleted nothing.",
    play,
)
