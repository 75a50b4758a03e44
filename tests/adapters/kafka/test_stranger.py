"""The main job, as someone with only confluent-kafka and msgpack would do it."""

import msgpack
import numpy as np
from confluent_kafka import Consumer, Producer
from scipy.optimize import linear_sum_assignment
from sklearn.datasets import load_digits


def test_digits_keep_their_labels_through_a_kill(broker, prefix, start_worker):
    digits = load_digits()
    order = np.random.default_rng(0).permutation(len(digits.target))
    pixels = digits.data.astype("<f4")
    worker = start_worker("--clusters", "10", "--kafka", "session.timeout.ms=2000").wait_ready()
    servers = {"bootstrap.servers": broker.bootstrap_servers}
    producer = Producer(servers)
    consumer = Consumer(servers | {"group.id": f"{prefix}-user", "auto.offset.reset": "earliest"})
    consumer.subscribe([f"{prefix}.labels"])
    labelled = []

    def send_and_read(ids):
        for some in np.array_split(ids, 9):
            views = {
                name: {"dtype": "float32", "shape": half.shape, "data": half.tobytes()}
                for name, half in (("top", pixels[some, :32]), ("bottom", pixels[some, 32:]))
            }
            message = {"type": "batch", "ids": some.tolist(), "views": views}
            producer.produce(f"{prefix}.input", msgpack.packb(message), "digits")
        producer.flush()
        expected = len(labelled) + len(ids)
        while len(labelled) < expected:
            output = msgpack.unpackb(consumer.poll(60).value())
            labelled.extend(zip(output["ids"], output["labels"], strict=True))

    send_and_read(order[:900])
    worker.kill()
    worker.start()
    send_and_read(order[900:])
    consumer.close()

    ids, labels = np.array(labelled).T
    assert ids.tolist() == order.tolist()
    table = np.zeros((10, 11))
    np.add.at(table, (digits.target[ids], labels), 1)
    assert table[linear_sum_assignment(table[:, :10], maximize=True)].sum() > 0.7 * len(ids)
    assert worker.stop() == 0
