"""`make broker`: a throw-away Kafka in the foreground."""

import sys

from deploy.kafka.broker import Broker
from deploy.processes import until_interrupted

with until_interrupted(), Broker(int(sys.argv[1])) as broker:
    print(f"Kafka is ready on {broker.bootstrap_servers}. Ctrl-C stops it.", flush=True)
    broker.wait(timeout=None)
    sys.exit(f"Kafka stopped:\n{broker.log_tail()}")
