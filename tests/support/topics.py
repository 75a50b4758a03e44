"""viewkeel's topics as a stranger sees them: with plain confluent-kafka and msgpack alone."""

import time
import uuid

import msgpack
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from deploy.processes import wait_until

TIMEOUT = 60
QUIET = {"log_level": 0, "reconnect.backoff.max.ms": 200}
# A frozen broker keeps its connections open. By default a client would wait a minute for it, and
# a test would blame the worker.
IMPATIENT = {
    "socket.timeout.ms": 3_000,
    "socket.connection.setup.timeout.ms": 3_000,
    "topic.metadata.refresh.interval.ms": 1_000,
    "metadata.max.age.ms": 900_000,
    "metadata.recovery.strategy": "none",
}


def array(matrix):
    return {"dtype": "float32", "shape": matrix.shape, "data": matrix.astype("<f4").tobytes()}


def batch_message(ids, views):
    return {"type": "batch", "ids": list(ids), "views": {k: array(v) for k, v in views.items()}}


def view_message(name, total_rows, ids, data):
    whole = {"type": "view", "name": name, "total_rows": total_rows}
    return whole | {"ids": list(ids), "data": array(data)}


def decode(message):
    return msgpack.unpackb(message.value(), strict_map_key=False)


class Reader:
    """Follows what is committed to one topic, from its start. `messages` holds all it has read."""

    def __init__(self, topics, topic):
        self.messages = []
        self._values = []
        self._topic = topic
        self._consumer = Consumer(
            topics.settings
            | IMPATIENT
            | {
                "group.id": f"reader-{uuid.uuid4()}",
                "enable.auto.commit": False,
                "enable.partition.eof": True,
                "isolation.level": "read_committed",
                "auto.offset.reset": "earliest",
                "fetch.wait.max.ms": 50,
            }
        )
        self._partitions = wait_until(lambda: topics.partitions(topic), f"the topic {topic}")
        self._positions = dict.fromkeys(self._partitions, OFFSET_BEGINNING)
        self._assign()

    @property
    def values(self):
        self._values += map(decode, self.messages[len(self._values) :])
        return list(self._values)

    def poll(self, timeout=0.05):
        """Read what has come. Returns the partitions whose end was reached."""
        ended = set()
        for message in self._consumer.consume(1000, timeout):
            if not message.error():
                self.messages.append(message)
                self._positions[message.partition()] = message.offset() + 1
            elif message.error().code() == KafkaError._PARTITION_EOF:
                ended.add(message.partition())
        return ended

    def take(self, timeout=0.05):
        """The messages that have come, which are then forgotten: for runs too long to keep."""
        self.poll(timeout)
        fresh, self.messages, self._values = self.messages, [], []
        return fresh

    def until(self, enough, timeout=TIMEOUT):
        """The decoded values, as soon as `enough(values)` holds."""
        deadline = time.monotonic() + timeout
        while not enough(values := self.values):
            if time.monotonic() > deadline:
                raise TimeoutError(f"{self._topic} has {len(values)} messages after {timeout} s")
            self.poll()
        return values

    def drain(self):
        """Every message committed by now, up to the first transaction that is still open."""
        self._assign()  # Anew, or an end that was reached earlier would not be reported again.
        ended = set()

        def at_end():
            ended.update(self.poll())
            return ended == set(self._partitions)

        wait_until(at_end, f"the end of {self._topic}", TIMEOUT)
        return self.messages

    def close(self):
        self._consumer.close()

    def _assign(self):
        self._consumer.unassign()
        self._consumer.assign([TopicPartition(self._topic, *at) for at in self._positions.items()])


class Topics:
    """The topics under one prefix. A `kind` is what follows it: input, labels, dead-letter...

    Those that it creates have `replicas` copies, of which most must take each write.
    """

    def __init__(self, bootstrap_servers, prefix, replicas=1):
        self.replicas = replicas
        self.bootstrap_servers = bootstrap_servers
        self.prefix = prefix
        self.settings = {"bootstrap.servers": bootstrap_servers, **QUIET}
        self.admin = AdminClient(self.settings | {"allow.auto.create.topics": False})
        self.producer = Producer(self.settings | IMPATIENT | {"enable.idempotence": True})
        self._readers = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for reader in self._readers.values():
            reader.close()
        self.admin = self.producer = None

    def name(self, kind):
        return f"{self.prefix}.{kind}"

    def partitions(self, topic):
        return list(self.admin.list_topics(topic, TIMEOUT).topics[topic].partitions)

    def create(self, kind="input", partitions=1, config=None):
        majority = {"min.insync.replicas": str(self.replicas // 2 + 1)}
        topic = NewTopic(
            self.name(kind), partitions, self.replicas, config=majority | (config or {})
        )
        self.admin.create_topics([topic])[topic.topic].result(TIMEOUT)
        wait_until(lambda: self.partitions(topic.topic), f"the topic {topic.topic}")

    def send(self, stream, *messages, kind="input", **options):
        """Dicts are packed; bytes and None go as they are. `options` are `Producer.produce`'s."""
        for message in messages:
            value = msgpack.packb(message) if isinstance(message, dict) else message
            self.producer.produce(
                self.name(kind), value, stream, on_delivery=_raise_if_failed, **options
            )
        if self.producer.flush(TIMEOUT):
            raise TimeoutError(f"{self.name(kind)} took no messages for {TIMEOUT} s")

    def reader(self, kind):
        if kind not in self._readers:
            self._readers[kind] = Reader(self, self.name(kind))
        return self._readers[kind]

    def read(self, kind):
        """The decoded values of all that is committed by now."""
        self.reader(kind).drain()
        return self.reader(kind).values

    def wait_for_labels(self, rows, stream=None, timeout=TIMEOUT):
        """The label messages, of one stream or of all, once they cover `rows` rows."""

        def chosen(values):
            return [value for value in values if stream in (None, value["stream"])]

        def enough(values):
            return sum(len(value["ids"]) for value in chosen(values)) >= rows

        return chosen(self.reader("labels").until(enough, timeout))


def _raise_if_failed(error, _message):
    if error:
        raise ConnectionError(error.str())
