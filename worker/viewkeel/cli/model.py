"""`viewkeel model`: list, export, import and reset the models that Kafka holds."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from fnmatch import fnmatchcase
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from viewkeel.cli.options import CONNECTION, with_settings
from viewkeel.config import Settings
from viewkeel.errors import BrokerError, StateError

if TYPE_CHECKING:
    from viewkeel.adapters.kafka.store.operator import Operator

_MOST_WARNINGS = 10

_stream = click.option("--stream", required=True, metavar="NAME", help="The stream.")


@click.group()
def command() -> None:
    """List, export, import and reset the models in Kafka."""


@command.command("list")
@with_settings(*CONNECTION)
def list_streams(settings: Settings) -> None:
    """Print each committed stream as a line of JSON."""
    import msgspec

    with _operator(settings) as operator:
        for manifest in operator.streams():
            fields = ("stream", "mode", "lineage", "step", "spec", "state_hash")
            click.echo(msgspec.json.encode({name: getattr(manifest, name) for name in fields}))


@command.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@_stream
@with_settings(*CONNECTION)
def export(settings: Settings, stream: str, file: Path) -> None:
    """Write a stream's committed model to FILE, as a checkpoint."""
    from viewkeel.adapters.checkpoints import write_checkpoint

    with _operator(settings) as operator:
        snapshot = operator.export(stream)
    write_checkpoint(file, snapshot)
    click.echo(f"Wrote stream {stream!r}, as of step {snapshot.manifest.step}, to {file}.")


@command.command("import")
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@_stream
@click.option("--replace", is_flag=True, help="Discard the model that the stream has.")
@with_settings(
    *CONNECTION,
    "clusters",
    "method",
    "options",
    "output_format",
    "partitions",
    "replication_factor",
)
def import_model(settings: Settings, stream: str, source: Path, replace: bool) -> None:
    """Start a stream from SOURCE: an export, a saved clusterer, or a replay's state folder.

    Give the workers' own --config, or their --method (and for a paper's method, --clusters): the
    model must fit them.
    """
    from viewkeel.adapters.checkpoints import list_checkpoints, read_checkpoint
    from viewkeel.wire.decoding import stream_name

    files = list_checkpoints(source) if source.is_dir() else [source]
    if len(files) != 1:
        raise StateError(f"{source} holds {len(files)} checkpoints; name the file of one")
    model = read_checkpoint(files[0]).snapshot.model()
    with _operator(settings) as operator:
        manifest = operator.install(stream_name(stream.encode()), model, replace=replace)
    click.echo(
        f"Stream {stream!r} goes on from step {manifest.step}, as lineage {manifest.lineage}."
    )


@command.command()
@click.option("--stream", metavar="NAME", help="The stream.")
@click.option("--pattern", help="Every stream whose name fits this pattern, such as 'order-*'.")
@click.option("--dry-run", is_flag=True, help="Only print the names that fit the pattern.")
@with_settings(*CONNECTION, "output_format")
def reset(settings: Settings, stream: str | None, pattern: str | None, dry_run: bool) -> None:
    """Discard a stream's model. Its next message starts a new one, with new label IDs."""
    if (stream is None) == (pattern is None) or (dry_run and pattern is None):
        raise click.UsageError("give either --stream, or --pattern with or without --dry-run")

    from viewkeel.adapters.report.terminal import printable

    with _operator(settings) as operator:
        if stream is not None:
            operator.reset(stream)
            click.echo(f"Stream {stream!r} was reset.")
            return
        fits = partial(fnmatchcase, pat=pattern or "")
        names = operator.matching(fits) if dry_run else operator.reset_matching(fits)
    if not names:
        raise StateError(f"no stream under {settings.topic_prefix} fits {pattern!r}")
    click.echo(
        "\n".join(map(printable, names)) if dry_run else f"{len(names):,} streams were reset."
    )


@contextmanager
def _operator(settings: Settings) -> Iterator[Operator]:
    from confluent_kafka import KafkaException

    from viewkeel.adapters.kafka.store.operator import Operator

    try:
        with closing(Operator(settings)) as operator:
            try:
                yield operator
            finally:
                _warn_of(operator.losses)
    except KafkaException as error:
        raise BrokerError(error.args[0].str()) from None


def _warn_of(losses: Mapping[str, str]) -> None:
    from viewkeel.adapters.kafka.store.notices import SEND_AGAIN

    for stream, loss in islice(losses.items(), _MOST_WARNINGS):
        click.echo(f"Warning: in stream {stream!r}, {loss}.", err=True)
    if losses:
        click.echo(
            f"{len(losses):,} stream(s) lost rows, and each has a dead letter that says which. "
            f"Remedy: {SEND_AGAIN}.",
            err=True,
        )
