"""`viewkeel`, on a librdkafka whose consumers default to the newer group protocol."""

import confluent_kafka


class LaterConsumer(confluent_kafka.Consumer):
    def __init__(self, config):
        super().__init__({"group.protocol": "consumer"} | config)


if __name__ == "__main__":
    confluent_kafka.Consumer = LaterConsumer
    from viewkeel.cli.main import main

    main()
