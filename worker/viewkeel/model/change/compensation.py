"""Makes old rows comparable with new ones, after a view has moved or changed."""

import numpy as np

from viewkeel.model import parameters as tuned
from viewkeel.model.change.drift import are_unrelated, diagnose
from viewkeel.model.matrices import stack_rows
from viewkeel.model.memory import exemplars, known_views
from viewkeel.model.outcome import Event
from viewkeel.model.schema import BatchMemory, Core, Exemplars
from viewkeel.model.types import NO_CLUSTER

# Half, less what rounding may take from one of two equal weights.
_HALF = 0.49


def compensate(
    core: Core, memory: BatchMemory, rows: Exemplars, rng: np.random.Generator
) -> tuple[Exemplars, list[Event]]:
    """The older rows follow a view that has moved, and lose one that has changed."""
    projections = known_views.projections(memory)
    weights = dict(zip(projections, core.fitted.fusion.view_weights.tolist(), strict=True))
    onset = int(np.searchsorted(rows.arrivals, core.detector.onset))
    old = np.flatnonzero(rows.labels[:onset] != NO_CLUSTER)
    found = {
        name: diagnosis
        for name, data in rows.views.items()
        if name in projections
        and (
            diagnosis := diagnose(projections[name], data[old], rows.labels[old], data[onset:], rng)
        )
    }
    unrelated = [name for name in found if found[name].is_unrelated]
    if sum(weights[name] for name in unrelated) > 1 - _HALF:
        events = [Event("view-changed", view=name) for name in unrelated]
        return _begin_anew(core, memory, rows, unrelated, rng), events
    # Otherwise a view is to blame only if the others show the usual clusters.
    has_witness = sum(weights[name] for name in found if found[name].is_usual) >= _HALF
    is_broken = {name: own.is_unrelated or own.strain > tuned.BROKEN for name, own in found.items()}
    changed = [name for name in found if has_witness and is_broken[name]]
    events = [Event("view-changed", view=name) for name in changed]
    for name, diagnosis in found.items():
        data = rows.views[name]
        if diagnosis.motion:
            rows.views[name] = np.vstack([diagnosis.motion.applied(data[:onset]), data[onset:]])
        elif name in changed:
            rows.views[name] = stack_rows([onset, data[onset:]])
        else:
            continue
        # What was guessed of the new rows rested on that view.
        rows.labels[onset:][~np.isin(rows.arrivals[onset:], memory.exemplars.arrivals)] = NO_CLUSTER
        core.pool = []
    return rows, events


def _begin_anew(
    core: Core, memory: BatchMemory, rows: Exemplars, changed: list[str], rng: np.random.Generator
) -> Exemplars:
    """Shelve the exemplars, and take down the earlier ones if the views are as they were then."""
    onset, kept, earlier = core.detector.onset, memory.exemplars, memory.shelved
    since = np.flatnonzero(rows.arrivals >= onset)
    # The alarm dates from a little before the change, when some rows still fitted the old clusters.
    early = rows.labels[since[: len(since) // 2]]
    fitted = np.flatnonzero((early != NO_CLUSTER) & (early < core.first_newborn))
    fresh = exemplars.take(rows, since[fitted.max(initial=-1) + 1 :])
    fresh.labels[:] = NO_CLUSTER
    is_back = all(
        name in earlier.views and not are_unrelated(earlier.views[name], fresh.views[name], rng)
        for name in changed
    )
    is_known = np.isin(earlier.labels, core.register.ids)
    memory.shelved = exemplars.take(kept, np.flatnonzero(kept.arrivals < onset))
    memory.exemplars = exemplars.take(earlier, np.flatnonzero(is_known & is_back))
    core.began_at, core.pool = onset, []
    return exemplars.union([memory.exemplars, fresh])
