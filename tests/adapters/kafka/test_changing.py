"""An operator changes streams under a worker that keeps taking its partition back."""

import threading
import time
from collections import Counter
from contextlib import closing, contextmanager

import numpy as np
import pytest
from confluent_kafka import KafkaError, KafkaException

from tests.support.topics import view_message
from viewkeel.adapters.kafka.store.reader import TopicReader
from viewkeel.adapters.kafka.transactions import Transactor
from viewkeel.config import Settings


@contextmanager
def kept_busy(feed):
    stop = threading.Event()

    def send():
        while not stop.wait(0.3):
            feed.send(50)

    sender = threading.Thread(target=send)
    sender.start()
    try:
        yield
    finally:
        stop.set()
        sender.join()


def send_waiting_row(topics, stream, item):
    topics.send(stream, view_message("a", 10, [item], np.ones((1, 4))))


def refused_ids(topics):
    return Counter(item for letter in topics.read("dead-letter") for item in letter["ids"])


@pytest.mark.slow
def test_thousands_of_streams_with_waiting_rows_are_reset(run, feed, topics, model_command):
    run()
    for item in range(3000):
        send_waiting_row(topics, f"order-{item}", item)
    feed.send_and_check()
    with kept_busy(feed):
        assert "3,000 streams" in model_command("reset", "--pattern", "order-*")
    assert refused_ids(topics) == Counter(range(3000))
    assert sum(event["kind"] == "reset" for event in topics.read("events")) == 3000
    assert len(model_command("list").splitlines()) == 1
    feed.send_and_check()


def test_the_worker_goes_on_while_rows_are_read(run, feed, topics, model_command, monkeypatch):
    worker, values_at, calls = run(), TopicReader.values_at, []
    send_waiting_row(topics, "order", 1)
    feed.send_and_check()

    def overtaken(*arguments):
        if not calls:
            calls.append(arguments)
            send_waiting_row(topics, "order", 2)
            feed.send_and_check()
            assert "returning to the committed state" not in worker.log()
        return values_at(*arguments)

    monkeypatch.setattr(TopicReader, "values_at", overtaken)
    model_command("reset", "--stream", "order")
    assert refused_ids(topics) == Counter([1, 2])


def test_a_fenced_sender_says_that_it_was_fenced(topics):
    settings = Settings(bootstrap_servers=topics.bootstrap_servers, topic_prefix=topics.prefix)
    topics.create("events", 1)

    def send_until_refused(transactor):
        with transactor.transaction():
            Transactor(settings, "input", 0).close()
            while True:
                transactor.send("events", value=b"")
                time.sleep(0.01)

    with closing(Transactor(settings, "input", 0)) as old, pytest.raises(KafkaException) as caught:
        send_until_refused(old)
    assert caught.value.args[0].code() == KafkaError._FENCED
