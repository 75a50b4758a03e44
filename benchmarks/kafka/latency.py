"""From produce to a committed label in a reader's hands, at a tenth of full load."""

import threading
import time

import numpy as np

from benchmarks.harness import Bench, Target, print_table, print_targets
from benchmarks.kafka import loads
from benchmarks.kafka.loads import NARROW, WARM_UP_ROWS, Load
from benchmarks.kafka.rig import Rig, rig
from deploy.kafka.broker import Broker

SECONDS = 10
TICK = 0.005


def run(bench: Bench, broker: Broker, full_loads: dict[str, tuple[Load, float]]) -> None:
    rows, upset = [], (loads.upset(bench), full_loads[NARROW][1])
    for shape, (load, full_rate) in (full_loads | {"narrow, and a class appears": upset}).items():
        with rig(broker, "viewkeel", load.clusters) as running:
            running.send(load.warm_up)
            running.await_rows(WARM_UP_ROWS)
            delays = measure(running, load, full_rate / 10)
        rows.append([shape, full_rate / 10, *(1000 * np.percentile(delays, [50, 99]))])
    print_table("Latency", ["Load", "Rows a second", "p50, ms", "p99, ms"], rows)
    print_targets(
        Target(f"{row[0]}, p99", row[-1], at_most=250, unit=" ms", judged=not bench.quick)
        for row in rows
    )


def measure(running: Rig, load: Load, rate: float) -> np.ndarray:
    # Each message once, since its ids tell when it was sent.
    messages = list(dict.fromkeys(load.timed))[: int(SECONDS * rate / load.rows_a_message)]
    sent_at = np.zeros(len(messages))

    def produce() -> None:
        began, sent = time.perf_counter(), 0
        while sent < len(messages):
            time.sleep(TICK)
            now = time.perf_counter()
            due = int((now - began) * rate / load.rows_a_message)
            sent_at[sent:due] = now
            running.send(messages[sent:due])
            sent = due

    producer = threading.Thread(target=produce)
    producer.start()
    delays = []
    while len(delays) < len(messages) * load.rows_a_message and running.process.running:
        ids = np.array(running.poll(0.1), int)
        delays.extend(time.perf_counter() - sent_at[(ids - WARM_UP_ROWS) // load.rows_a_message])
    producer.join()
    return np.array(delays)
