"""Both modes on real data, stopped halfway and resumed, with what happened to the IDs measured."""

import tempfile
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

import numpy as np

from viewkeel.adapters.files.dataset import Dataset
from viewkeel.adapters.replay.demo.digits import CLASSES
from viewkeel.adapters.replay.feeds import FileFeed
from viewkeel.adapters.replay.results import Step
from viewkeel.adapters.replay.running import Replay
from viewkeel.config import Settings
from viewkeel.model.base import BatchModel
from viewkeel.model.types import NO_CLUSTER, Mode

BATCH_SIZE = 300


class Held(NamedTuple):
    """Of the items labelled before the restart: each digit's usual ID then and at the end."""

    ids_before: list[int]
    ids_after: list[int]
    same_label: float
    # The share of all labels that equal those of a run with no restart.
    as_unbroken: float


def run_with_restart(
    dataset: Dataset, mode: Mode, show: Callable[[list[Step]], None], on_restart: Callable[[], None]
) -> tuple[Replay, Held]:
    with tempfile.TemporaryDirectory() as folder:
        first, second = _replay(dataset, mode, folder), _replay(dataset, mode, folder)
        # Dropped with no clean stop: only the checkpoint carries over.
        with closing(first.run(commit_each_step=True)) as run:
            for position, steps in run:
                show(steps)
                if 2 * position >= len(first.feed):
                    break
        on_restart()
        for _, steps in second.run(commit_each_step=True):
            show(steps)
    unbroken = _replay(dataset, mode, None)
    unbroken.finish()
    return second, _held(dataset, first, second, unbroken)


def _replay(dataset: Dataset, mode: Mode, folder: str | None) -> Replay:
    settings = Settings(clusters=CLASSES, batch_size=BATCH_SIZE, state_dir=folder)
    return Replay(FileFeed(dataset, settings, "digits", mode, shuffle=True), {})


def _held(dataset: Dataset, first: Replay, second: Replay, unbroken: Replay) -> Held:
    assert dataset.truth is not None
    early = np.flatnonzero(first.results.labels != NO_CLUSTER)
    before, after = first.results.labels[early], second.results.labels[early]
    if isinstance(model := second.model(), BatchModel):
        # A batch is labelled once, so the last model is asked about the same items again.
        after = model.predict(dataset.take(early)).labels
    return Held(
        _usual_ids(dataset.truth[early], before),
        _usual_ids(dataset.truth[early], after),
        float(np.mean(before == after)),
        float(np.mean(second.results.labels == unbroken.results.labels)),
    )


def _usual_ids(classes: np.ndarray, labels: np.ndarray) -> list[int]:
    return [int(np.bincount(labels[classes == digit] + 1).argmax()) - 1 for digit in range(CLASSES)]
