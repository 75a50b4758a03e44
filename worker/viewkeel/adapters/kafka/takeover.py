"""Taking over a partition: fence its last owner, then read what that owner committed."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from viewkeel.adapters.kafka.disk_cache import DiskCache
from viewkeel.adapters.kafka.journal import KafkaJournal
from viewkeel.adapters.kafka.source import Source
from viewkeel.adapters.kafka.store.claims import Claims
from viewkeel.adapters.kafka.store.follower import Follower
from viewkeel.adapters.kafka.store.ledger import Ledger
from viewkeel.adapters.kafka.store.reader import TopicReader
from viewkeel.adapters.kafka.topics import topic
from viewkeel.adapters.kafka.transactions import Transactor
from viewkeel.config import Settings
from viewkeel.pipeline.base import BaseLoop
from viewkeel.pipeline.crash_guard import CrashGuard
from viewkeel.pipeline.journal import Commit
from viewkeel.pipeline.loop import Loop
from viewkeel.pipeline.observer import Observer
from viewkeel.pipeline.queries import QueryLoop


@contextmanager
def to_learn(
    settings: Settings,
    observer: Observer,
    claims: Claims,
    input_topic_id: str,
    partition: int,
    kafka_was_to_blame: bool,
) -> Iterator[tuple[Source, BaseLoop]]:
    with ExitStack() as stack:
        # Made first, so that they connect while the transactor starts.
        source = stack.enter_context(closing(Source(settings, topic(settings, "input"), partition)))
        reader = stack.enter_context(closing(TopicReader(settings)))
        transactor = stack.enter_context(closing(Transactor(settings, "input", partition)))
        ledger = Ledger(settings, partition, reader)
        disk = DiskCache(Path(settings.state_dir or ""), observer)
        stack.callback(disk.wait)
        journal = KafkaJournal(source, input_topic_id, transactor, ledger, claims, disk, observer)
        if kafka_was_to_blame and journal.suspicion.crashes:
            journal.commit(Commit(journal.position))
        guard = CrashGuard(journal.suspicion, journal.position)
        yield source, Loop(journal, settings, observer, time.time, guard)


@contextmanager
def to_answer(
    settings: Settings, observer: Observer, follower: Follower, partition: int, _blame: bool
) -> Iterator[tuple[Source, BaseLoop]]:
    with (
        closing(Source(settings, topic(settings, "queries"), partition)) as source,
        closing(Transactor(settings, "queries", partition)) as transactor,
    ):
        source.start(source.group_position())
        commit = partial(_commit_answers, source, transactor, observer)
        yield source, QueryLoop(source.topic, partition, observer, time.time, follower.find, commit)


def _commit_answers(
    source: Source, transactor: Transactor, observer: Observer, commit: Commit
) -> None:
    with transactor.transaction():
        transactor.publish(commit.outputs)
        source.send_position(transactor, commit.position)
    observer.commit_ended("committed", 0)
