"""What can be done to the brokers of a cluster, one at a time."""

import time

from deploy.kafka.broker import Node
from deploy.kafka.cluster import Cluster
from tests.chaos.plan import Action

# Over twice what Kafka needs to fail over, so that the broker is replaced and not just awaited.
OUTAGE_SECONDS = 25


class Outages:
    def __init__(self, cluster: Cluster, group: str) -> None:
        self._cluster = cluster
        self._groups = {"kill coordinator": group, "kill readers' coordinator": f"{group}-readers"}
        self._out: Node | None = None
        self._out_since = 0.0

    def aim(self, action: Action) -> Action:
        """The action with its broker named. Which one coordinates a group is known only now."""
        if group := self._groups.get(action.kind):
            return action._replace(broker=self._cluster.coordinator_of(group))
        return action

    def apply(self, action: Action) -> None:
        brokers = self._cluster.brokers
        match action.kind:
            case "restore broker":
                time.sleep(max(0, self._out_since + OUTAGE_SECONDS - time.monotonic()))
                self.restore()
            case "rolling restart":
                for broker in brokers.values():
                    self._take_out(broker).stop()
                    self.restore()
            case "crash broker":
                self._take_out(brokers[action.broker]).kill()
                self.restore()
            case "freeze broker":
                self._take_out(brokers[action.broker]).freeze()
            case _:
                self._take_out(brokers[action.broker]).kill()

    def restore(self) -> None:
        """Bring back the broker that is out, as a leader, so that its next fault matters too."""
        if self._out is None:
            return
        if self._out.running:
            self._out.thaw()
        else:
            self._out.start()
        self._out = None
        self._cluster.spread_leaders()

    def _take_out(self, broker: Node) -> Node:
        if self._out is not None:
            raise RuntimeError("a second broker out would cost the cluster its quorum")
        self._out, self._out_since = broker, time.monotonic()
        return broker
