"""`viewkeel run`: the worker."""

import signal
import threading
from pathlib import Path

import click

from viewkeel.cli.options import with_settings
from viewkeel.config import Settings


@click.command()
@with_settings(*(name for name in Settings.__struct_fields__ if name != "streams"))
def command(settings: Settings) -> None:
    """Cluster the streams of a Kafka topic, and publish their labels."""
    settings.require("bootstrap_servers", *(() if settings.read_only else ("state_dir",)))
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())

    from viewkeel.adapters.memory import default_budget_mb, share_one_heap

    share_one_heap()

    from msgspec.structs import replace

    from viewkeel.adapters.kafka.partition.disk_cache import prepare_folder
    from viewkeel.adapters.kafka.worker import Worker
    from viewkeel.adapters.monitoring.logs import configure_logging
    from viewkeel.adapters.monitoring.server import serve_monitoring
    from viewkeel.model.catalogue import check_spec

    configure_logging(settings.log_level)
    settings = replace(settings, memory_mb=settings.memory_mb or default_budget_mb())
    if settings.state_dir and not settings.read_only:
        for stream in ("", *settings.streams):
            check_spec(settings.spec_for(stream))
        prepare_folder(Path(settings.state_dir))
    with serve_monitoring(settings.metrics_host, settings.metrics_port) as observer:
        observer.began(learns=not settings.read_only)
        Worker(settings, observer).run(stop)
