"""All that is known for one volumes policy, as the decision needs it."""

from collections import defaultdict
from collections.abc import Callable

from gcd.core.disks.case import Case, Departure, Memory, Site
from gcd.core.disks.owners import owned
from gcd.core.disks.storage import Storage
from gcd.core.facts import Unknown
from gcd.engine.disks.calls import Calls
from gcd.engine.disks.inventory import Inventory
from gcd.engine.disks.watch import StorageWatch
from gcd.engine.engine import Engine
from gcd.policy.schema import Policy
from gcd.policy.volumes import Volumes
from gcd.ports.cloud import Cloud

# A standby remembers a volume's end for this long, in case the leader dies before tagging it.
STANDBY_MEMORY = 3600.0


class Ledger:
    def __init__(
        self, engine: Engine, policy: Policy, cloud: Cloud, on_change: Callable[[], None]
    ) -> None:
        self.engine = engine
        self.policy = policy
        self.cloud = cloud
        self.cluster = ""
        self.account = ""
        self.cloud_error = ""
        self.memories: dict[str, Memory] = defaultdict(Memory)
        self.calls = Calls(engine.runtime, self.settings.requests_per_second)
        self.inventory = Inventory(cloud, self.calls, engine.runtime.now)
        self.watch = StorageWatch(engine.runtime, cloud.disks_in, on_change, self._departed)

    @property
    def settings(self) -> Volumes:
        assert self.policy.volumes is not None
        return self.policy.volumes

    @property
    def site(self) -> Site:
        return Site(self.settings, self.cluster, self.cloud.region, self.account)

    @property
    def enforces(self) -> bool:
        """False from the instant that a reload changes the policy, until it is taken up."""
        rules = self.engine.world.rules
        current = rules.policies.get(self.policy.name)
        return current is self.policy and rules.config.enforces(self.policy)

    def case(self, disk: str, storage: Storage | None = None) -> Case:
        volumes = (storage or self.watch.storage).volumes_of(disk)
        return Case(
            disk,
            Unknown(self.cloud_error) if self.cloud_error else self.inventory.disk(disk),
            self.inventory.snapshots(disk),
            storage or self.watch.view,
            self.memories[disk],
            owned(volumes, self.engine.world),
        )

    def forget_all_but(self, disks: set[str]) -> None:
        recently = self.engine.runtime.now() - STANDBY_MEMORY
        for disk in self.memories.keys() - disks:
            departed = [each for each in self.memories.pop(disk).departed if each.at > recently]
            if departed:
                self.memories[disk] = Memory(departed, departed[-1].volume)

    def _departed(self, departure: Departure) -> None:
        self.memories[departure.volume.disk].saw_go(departure)
