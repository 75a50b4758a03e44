"""`viewkeel demo`: both modes on real data, or a steady stream for a live system."""

import signal
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from viewkeel.cli.options import CONNECTION, with_settings
from viewkeel.cli.produce import RATE, producer_for
from viewkeel.config import Settings

if TYPE_CHECKING:
    from viewkeel.adapters.files.dataset import Dataset
    from viewkeel.adapters.replay.results import Step
    from viewkeel.model.types import Mode

_INTRODUCTIONS: dict[Mode, str] = {
    "batches": "new digits keep coming, and each is labelled at once",
    "views": "one more view of the same digits comes, and all are labelled anew",
}


@click.command()
@with_settings(*CONNECTION)
@click.option("--stream", default="digits", show_default=True, help="The stream to send to.")
@click.option("--rate", default=200.0, type=RATE, metavar="ROWS", help="Rows a second to send.")
def command(settings: Settings, stream: str, rate: float) -> None:
    """Cluster handwritten digits in both modes, with no broker.

    With --bootstrap-servers, send them to Kafka as a `batches` stream instead, until stopped.
    """
    # Only the flag itself counts: a variable left in the shell must not send data anywhere.
    if click.get_current_context().params["bootstrap_servers"]:
        _produce(settings, stream, rate)
        return

    from viewkeel.adapters.replay.demo.digits import digits

    dataset = digits()
    click.echo(f"{dataset.description}.\nThe true digits are only used for scoring.")
    for mode, introduction in _INTRODUCTIONS.items():
        click.secho(f"\n{mode} mode: {introduction}", bold=True)
        _run(dataset, mode)


def _run(dataset: Dataset, mode: Mode) -> None:
    from viewkeel.adapters.replay.demo.restart import run_with_restart
    from viewkeel.adapters.replay.summary import summarise
    from viewkeel.adapters.report.text import overall_line, step_line

    def show(steps: list[Step]) -> None:
        for step in steps:
            click.echo(step_line(step))

    restart = "-- stopped without warning, and restarted from the checkpoint --"
    replay, held = run_with_restart(dataset, mode, show, lambda: click.echo(restart))
    kept = sum(a == b for a, b in zip(held.ids_before, held.ids_after, strict=True))
    click.echo(overall_line(summarise(replay)))
    for title, values in {
        "digit": range(len(held.ids_before)),
        "its ID before the restart": held.ids_before,
        "its ID at the end": held.ids_after,
    }.items():
        click.echo(f"  {title:<26}" + "".join(f"{value:>3}" for value in values))
    click.echo(
        f"IDs held for {kept} of {len(held.ids_before)} digits; {held.same_label:.1%} of the items "
        "labelled before the restart have the same label at the end.\n"
        f"{held.as_unbroken:.1%} of all labels equal those of a run with no restart."
    )


def _produce(settings: Settings, stream: str, rate: float) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        from viewkeel.adapters.replay.demo.digits import endless_digits
        from viewkeel.adapters.replay.producing import send

        with producer_for(settings, stream) as producer:
            click.echo(f"Sending {rate:g} digits a second to stream {stream!r}.", err=True)
            for _ in send(producer, endless_digits(rate), rate):
                producer.flush()
