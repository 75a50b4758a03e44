"""Kafka to Kafka, on a real broker that shares the machine."""

from benchmarks.harness import Bench
from benchmarks.kafka import journeys, latency, throughput
from deploy.kafka.broker import Broker


def run(bench: Bench) -> None:
    with Broker() as broker:
        full_loads = throughput.run(bench, broker)
        latency.run(bench, broker, full_loads)
        journeys.run(bench, broker)
