"""`make broker`: a throw-away Kafka in the foreground."""

import signal
import sys
from contextlib import suppress

from deploy.kafka.broker import Broker

signal.signal(signal.SIGTERM, signal.default_int_handler)
with suppress(KeyboardInterrupt), Broker(int(sys.argv[1])) as broker:
    print(f"Kafka is ready on {broker.bootstrap_servers}. Ctrl-C stops it.", flush=True)
    broker.wait(timeout=None)
    sys.exit(f"Kafka stopped:\n{broker.log()[-4000:]}")
