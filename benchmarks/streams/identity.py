"""Whether IDs keep their meaning: on a steady stream, through accidents, as a catalogue grows."""

from dataclasses import replace

import numpy as np
from sklearn.preprocessing import normalize

from benchmarks.harness import LabelledSet, Target, peers, print_table
from benchmarks.streams.protocol import feed, fresh_labels, percent_right
from benchmarks.streams.sets import OPENING_ROWS, Batch, Streams, as_batch
from viewkeel import BatchClusterer, ViewClusterer
from viewkeel.model.outcome import Event
from viewkeel.model.types import NO_CLUSTER

# With fewer probes than this, an ID could lose half of them by chance.
FEWEST_PROBES = 15
JUNK_ROWS, JUNK_NOISE = 200, 0.05
UNDISTURBED = "none"
RETIREMENTS = ("merge", "expiry")
ITEMS_A_MESSAGE, SINGLE_ITEMS = 10, 50


def steady_stream(streams: Streams) -> list[Target]:
    """Rows that are never learned from are labelled after the first batch and after the last."""
    runs = [_probe_twice(streams, seed) for seed in streams.bench.seeds]
    kept, lost, regroupings, kept_by_peer = np.mean(runs, axis=0)
    print_table(
        "A steady stream: probes that keep their ID, or move as an event says",
        ["Model", "Probes, %"],
        [["auto", kept], ["MiniBatchKMeans", kept_by_peer]],
    )
    return [
        Target("identity: probes that stay or follow an event", kept, 90, unit="%"),
        Target("identity: IDs that lose half their probes unannounced", lost, under=1),
        Target("identity: merges and splits a cluster", regroupings, at_most=0.5),
    ]


def accounted_for(before: np.ndarray, after: np.ndarray, events: list[Event]) -> np.ndarray:
    """Whether each row has its old ID, or one that the events, in their order, lead to from it."""
    ancestors = {label: {label} for label in before.tolist()}
    for event in events:
        if event.kind == "merge":
            ancestors.setdefault(event.other, set()).update(ancestors.get(event.label, ()))
        elif event.kind == "split":
            ancestors.setdefault(event.label, set()).update(ancestors.get(event.other, ()))
    return np.array([old in ancestors.get(new, ()) for old, new in zip(before, after, strict=True)])


def _probe_twice(streams: Streams, seed: int) -> tuple[float, int, float, float]:
    data, held_back = streams.first_view("banking77", seed), streams.rows(3_000)
    [probes] = data.take(slice(-held_back, None)).views
    opening = data.take(slice(streams.rows(OPENING_ROWS)))
    later = streams.batches(data.take(slice(len(opening), -held_back)))

    model = BatchClusterer(data.classes, random_state=seed)
    model.partial_fit_predict(opening.views)
    before, events = model.predict(probes), feed(model, later).events
    kept = accounted_for(before, model.predict(probes), events)
    ids, sizes = np.unique(before[before != NO_CLUSTER], return_counts=True)
    lost = sum(kept[before == label].mean() < 0.5 for label in ids[sizes >= FEWEST_PROBES])
    regroupings = sum(event.kind in ("merge", "split") for event in events)

    peer = peers.MiniBatchPeer(data.classes, seed=seed).kmeans.partial_fit(*opening.views)
    peer_before = peer.predict(probes)
    for batch in later:
        peer.partial_fit(*batch.values())
    kept_by_peer = peer_before == peer.predict(probes)
    return 100 * kept.mean(), lost, regroupings / data.classes, 100 * kept_by_peer.mean()


def disturbances(streams: Streams) -> list[Target]:
    """A settled stream of two views meets with an accident, and then runs on as before."""
    data = streams.load("banking77")
    settled, calm_end, stall_end, held_back = map(streams.rows, (7_000, 10_000, 10_500, 1_000))
    calm = streams.batches(data.take(slice(settled, calm_end)))
    stalled = streams.batches(data.take(slice(settled, stall_end)))
    accidents = {
        UNDISTURBED: calm,
        "a stalled view": [{view: batch[view]} for view in stalled[0] for batch in stalled],
        "junk": [_junk(data, streams.rows(JUNK_ROWS)), *calm],
    }
    afterwards = streams.batches(data.take(slice(stall_end, -held_back)))
    probes, kept, retired = as_batch(data.take(slice(-held_back, None))), {}, {}
    for name, batches in accidents.items():
        model = BatchClusterer(data.classes)
        feed(model, streams.from_the_start(data.take(slice(settled))))
        before, events = model.predict(probes), feed(model, batches + afterwards).events
        kept[name] = 100 * np.mean(model.predict(probes) == before)
        retired[name] = len({e.label for e in events if e.kind in RETIREMENTS} & set(before))
    print_table(
        "Disturbances",
        ["Disturbance", "Probes that keep their ID, %", "Old IDs retired"],
        [[name, kept[name], retired[name]] for name in accidents],
    )
    usually_kept, usually_retired = kept.pop(UNDISTURBED), retired.pop(UNDISTURBED)
    targets = [Target("no disturbance: probes that keep their ID", usually_kept, 90, unit="%")]
    for name in kept:
        targets += [
            Target(f"{name}: fewer probes kept, points", usually_kept - kept[name], at_most=3),
            Target(f"{name}: more IDs retired", retired[name] - usually_retired, at_most=0),
        ]
    return targets


def _junk(data: LabelledSet, rows: int) -> Batch:
    """Near copies of one random direction, as a producer stuck on one input would send."""
    rng, views = np.random.default_rng(0), []
    for view in data.views:
        direction = rng.normal(size=view.shape[1])
        views.append(normalize(direction + rng.normal(0, JUNK_NOISE, (rows, len(direction)))))
    return as_batch(replace(data, views=views))


def encoder_swap(streams: Streams) -> list[Target]:
    """The second half of the stream comes from the other encoder, under the same view name."""
    data = streams.load("banking77")
    half, last = len(data) // 2, slice(-streams.rows(3_000), None)
    old = replace(data, views=data.views[:1]).take(slice(half))
    new = replace(data, views=data.views[1:]).take(slice(half, None))
    model = BatchClusterer(data.classes)
    before = feed(model, streams.from_the_start(old)).labels
    after = feed(model, streams.batches(new)).labels

    fresh, swapped = (
        percent_right(new.truth[last], labels[last])
        for labels in (fresh_labels(streams, new), after)
    )
    held = set(zip(before, old.truth, strict=True))
    is_foreign = [pair not in held for pair in zip(after, new.truth, strict=True)]
    misled = 100 * np.mean(np.isin(after, before) & (after != NO_CLUSTER) & is_foreign)
    return [
        Target("encoder swap: behind a fresh model, points", fresh - swapped, at_most=5),
        Target("encoder swap: rows under a wrong old ID", misled, at_most=3, unit="%"),
    ]


def catalogue(streams: Streams) -> list[Target]:
    """In `views` mode, items come ten at a time, and then singly."""
    data = streams.first_view("banking77")
    [rows], first, items = data.views, streams.rows(200), range(streams.rows(3_000))

    def add(model: ViewClusterer, ids: range) -> None:
        model.add_view(rows[ids], "embedding", ids)

    loaded, grown = ViewClusterer(data.classes), ViewClusterer(data.classes)
    add(loaded, items)
    add(grown, items[:first])
    for start in items[first::ITEMS_A_MESSAGE]:
        add(grown, items[start : start + ITEMS_A_MESSAGE])
    at_once, bit_by_bit = (
        percent_right(data.truth[items], model.labels_of(items)) for model in (loaded, grown)
    )
    history = [grown.labels_of(items)]
    for item in range(len(items), len(items) + SINGLE_ITEMS):
        add(grown, range(item, item + 1))
        history.append(grown.labels_of(items))
    changed = np.count_nonzero(np.diff(history, axis=0))
    return [
        Target("catalogue: behind one load, points", at_once - bit_by_bit, at_most=3),
        Target(f"catalogue: labels changed by {SINGLE_ITEMS} single items", changed, at_most=100),
    ]
