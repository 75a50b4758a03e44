"""Streams as they really are, made from real data, beside standardised MiniBatchKMeans.

Each scenario feeds a model and returns its figures in percent. The peer is told the true count.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.metrics.cluster import contingency_matrix

from benchmarks.harness import Bench, LabelledSet, Target, print_table, print_targets
from benchmarks.harness.peers import MiniBatchPeer
from viewkeel import BatchClusterer
from viewkeel.scoring import accuracy

BATCH_ROWS, SETTLING_BATCHES = 200, 6
# Rewrites a batch's views, given how far through its phase the batch is, from 0 to 1.
Change = Callable[[list, float], list]


class Ours:
    def __init__(self, data: LabelledSet, seed: int, clusters=None) -> None:
        self.model = BatchClusterer(clusters or data.classes, "auto", seed)
        self.events = []

    def learn(self, views: list) -> np.ndarray:
        labels = self.model.partial_fit_predict(self._named(views))
        self.events += self.model.events_
        return labels

    def predict(self, views: list) -> np.ndarray:
        return self.model.predict(self._named(views))

    @staticmethod
    def _named(views: list) -> dict:
        return {f"view{place}": view for place, view in enumerate(views) if view is not None}


class Peer:
    """A view that is missing is given its columns' means."""

    def __init__(self, data: LabelledSet, seed: int, clusters=None) -> None:
        self.peer = MiniBatchPeer(data.classes, "standardised", seed)
        self.means = [view.mean(axis=0) for view in data.views]

    def learn(self, views: list) -> np.ndarray:
        return self.peer.partial_fit_predict(self._filled(views))

    def predict(self, views: list) -> np.ndarray:
        return self.peer.kmeans.predict(self.peer.scaler.transform(np.hstack(self._filled(views))))

    def _filled(self, views: list) -> list:
        gap = np.full((max(len(view) for view in views if view is not None), 1), np.nan, np.float32)
        views = [gap if view is None else view for view in views]
        return [np.where(np.isnan(v), mean, v) for v, mean in zip(views, self.means, strict=True)]


class Trial:
    """One model, and a stream that draws rows from a set, each once before any comes again."""

    def __init__(self, make: Callable, data: LabelledSet, seed: int) -> None:
        self.make, self.data = partial(make, data, seed), data
        self.rng, self.model = np.random.default_rng(seed), self.make()
        self.classes = self.rng.permutation(np.unique(data.truth))

    def feed(
        self, batches: int, classes: Sequence | None = None, change: Change | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The classes of the rows sent, and their labels."""
        pool = np.flatnonzero(
            np.isin(self.data.truth, self.classes if classes is None else classes)
        )
        rounds = -(-batches * BATCH_ROWS // len(pool))
        rows = np.concatenate([self.rng.permutation(pool) for _ in range(rounds)])
        stream = self.data.take(rows[: batches * BATCH_ROWS])
        labels = [
            self.model.learn(change(views, (place + 1) / batches) if change else views)
            for place, views in enumerate(stream.batches(batches))
        ]
        return stream.truth, np.concatenate(labels)

    def probe(self, change: Change | None = None) -> np.ndarray:
        return self.model.predict(change(self.data.views, 1) if change else self.data.views)

    def accuracy_under(self, change: Change, batches: int) -> float:
        """Over a settling phase and a changed one, so that an ID that moves counts as wrong."""
        phases = self.feed(SETTLING_BATCHES), self.feed(batches, change=change)
        return 100 * accuracy(*map(np.concatenate, zip(*phases, strict=True)))

    def noise_like(self, view: np.ndarray, rows: int) -> np.ndarray:
        return (view.std(axis=0) * self.rng.normal(size=(rows, view.shape[1]))).astype(np.float32)


def new_concept(trial: Trial, after: int = SETTLING_BATCHES) -> dict[str, float]:
    trial.model = trial.make("auto")
    trial.feed(after, trial.classes[1:])
    before, new = trial.probe(), trial.data.truth == trial.classes[0]
    trial.feed(3)
    now, name = trial.probe(), f"New class after {after * BATCH_ROWS:,} rows"
    return {
        f"{name}: under a new ID in 3 batches": 100 * np.mean(now[new] > before.max()),
        f"{name}: others keep their label": 100 * np.mean((now == before)[~new]),
    }


def late_concept(trial: Trial) -> dict[str, float]:
    """It comes when the model has long been at rest."""
    return new_concept(trial, after=50)


def long_absence(trial: Trial, batches: int = 200) -> dict[str, float]:
    trial.feed(SETTLING_BATCHES)
    before, absent = trial.probe(), trial.data.truth == trial.classes[0]
    trial.feed(batches, trial.classes[1:])
    trial.feed(3)
    return {"Long absence: old ID back": 100 * np.mean((trial.probe() == before)[absent])}


def two_classes_first(trial: Trial) -> dict[str, float]:
    trial.feed(2, trial.classes[:2])
    trial.feed(8)
    return {"Two classes first: final accuracy": 100 * accuracy(trial.data.truth, trial.probe())}


def sorted_by_class(trial: Trial) -> dict[str, float]:
    stream = trial.data.sorted_by_class()
    batches = stream.batches(len(stream) // BATCH_ROWS)
    table = contingency_matrix(stream.truth, np.concatenate(list(map(trial.model.learn, batches))))
    return {
        "Sorted file: final accuracy": 100 * accuracy(trial.data.truth, trial.probe()),
        "Sorted file: purity of each ID over time": 100 * table.max(axis=0).sum() / len(stream),
    }


def slow_drift(trial: Trial) -> dict[str, float]:
    """Every column moves by about three deviations, and doubles in scale."""
    offsets = [3 * trial.noise_like(view, 1) for view in trial.data.views]

    def drifted(views: list, progress: float) -> list:
        return [v * (1 + progress) + progress * o for v, o in zip(views, offsets, strict=True)]

    return {"Slow drift: accuracy": trial.accuracy_under(drifted, 30)}


def sudden_shift(trial: Trial) -> dict[str, float]:
    offsets = [2 * trial.noise_like(view, 1) for view in trial.data.views]
    accuracy = trial.accuracy_under(
        lambda views, _: list(map(np.add, views, offsets, strict=True)), 6
    )
    return {"Sudden shift: accuracy": accuracy}


def missing_views(trial: Trial) -> dict[str, float]:
    def gapped(views: list, _: float) -> list:
        lacking = trial.rng.integers(len(views), size=(BATCH_ROWS, 1))
        lacking[trial.rng.random(BATCH_ROWS) > 0.3] = -1
        return [np.where(lacking == place, np.nan, view) for place, view in enumerate(views)]

    whole = 100 * accuracy(*trial.feed(9))
    trial.model = trial.make()
    gaps = 100 * accuracy(*trial.feed(9, change=gapped))
    return {"Complete views: accuracy": whole, "30% lack a view: accuracy": gaps}


def changing_encoders(trial: Trial) -> dict[str, float]:
    """The first view is gained, and then the last stops coming."""
    old, new = (lambda views, _: [None, *views[1:]]), (lambda views, _: [*views[:-1], None])
    trial.feed(SETTLING_BATCHES, change=old)
    before = trial.probe(old)
    trial.feed(5)
    trial.feed(16, change=new)
    return {"View gained and retired: labels kept": 100 * np.mean(trial.probe(new) == before)}


def view_turns_to_noise(trial: Trial) -> dict[str, float]:
    def ruined(views: list, _: float) -> list:
        return [10 * trial.noise_like(views[0], BATCH_ROWS), *views[1:]]

    figures = {"View turns to noise: accuracy": trial.accuracy_under(ruined, 6)}
    if isinstance(trial.model, Ours):
        figures["View turns to noise: its weight"] = 100 * trial.model.model.view_weights_["view0"]
    return figures


def outliers(trial: Trial) -> dict[str, float]:
    """One row in twenty is drawn evenly from the range of each column."""
    ranges = [(view.min(axis=0), view.max(axis=0)) for view in trial.data.views]
    wild = np.arange(BATCH_ROWS)[:, None] % 20 == 0

    def littered(views: list, _: float) -> list:
        return [
            np.where(wild, trial.rng.uniform(*bounds, view.shape).astype(np.float32), view)
            for view, bounds in zip(views, ranges, strict=True)
        ]

    clean = trial.feed(SETTLING_BATCHES)[1]
    labels = trial.feed(3, change=littered)[1]
    return {
        "Clean rows given -1": 100 * np.mean(clean == -1),
        "Outliers given -1": 100 * np.mean(labels[::20] == -1),
    }


def confidence(trial: Trial) -> dict[str, float]:
    """A label is right if its cluster's commonest class is the row's."""
    if not isinstance(trial.model, Ours):
        return {}
    labels, sureness = [], []
    for views in (stream := trial.data.take(trial.rng.permutation(len(trial.data)))).batches():
        labels.append(trial.model.learn(views))
        sureness.append(trial.model.model.confidence_)
    truth, labels = (
        np.unique(x, return_inverse=True)[1] for x in (stream.truth, np.hstack(labels))
    )
    right, sureness = (
        contingency_matrix(truth, labels).argmax(0)[labels] == truth,
        np.hstack(sureness),
    )
    sure = sureness > np.median(sureness)
    return {
        "Confidence: AUROC": 100 * roc_auc_score(right, sureness),
        "Confidence: right in the surer half": 100 * right[sure].mean(),
        "Confidence: right in the other half": 100 * right[~sure].mean(),
    }


SCENARIOS = (
    new_concept,
    late_concept,
    long_absence,
    two_classes_first,
    sorted_by_class,
    slow_drift,
    sudden_shift,
    missing_views,
    changing_encoders,
    view_turns_to_noise,
    outliers,
    confidence,
)


def measure(scenarios: Sequence, make: Callable, data: LabelledSet, seeds: range) -> dict:
    figures = {}
    for scenario in scenarios:
        runs = [scenario(Trial(make, data, seed)) for seed in seeds]
        figures |= {name: float(np.mean([run[name] for run in runs])) for name in runs[0]}
    return figures


def run(bench: Bench) -> None:
    data = bench.load("handwritten")
    scenarios = (two_classes_first, outliers, missing_views) if bench.quick else SCENARIOS
    ours, peer = (measure(scenarios, make, data, bench.seeds) for make in (Ours, Peer))
    rows = [[name, figure, peer.get(name)] for name, figure in ours.items()]
    print_table(f"Scenarios on {data.name}, %", ["Figure", "viewkeel", "MiniBatchKMeans"], rows)
    if bench.quick:
        return

    target = partial(Target, unit="%", judged=bench.has("handwritten"))
    loss = ours["Complete views: accuracy"] - ours["30% lack a view: accuracy"]
    kept, clean = "View gained and retired: labels kept", "Clean rows given -1"
    print_targets(
        [
            target("Accuracy lost when 30% lack a view", loss, at_most=3),
            target(kept, ours[kept], at_least=95),
            target(clean, ours[clean], at_most=1),
        ]
    )
