"""The life of an ID: given, counted, dormant, and at last merged or forgotten."""

import numpy as np

from viewkeel import limits
from viewkeel.model import parameters as tuned
from viewkeel.model.outcome import Event
from viewkeel.model.schema import Register

_COLUMNS = ("ids", "born_step", "born_at", "last_arrival", "sizes", "dormant", "on_probation")


def places(register: Register, labels: np.ndarray | int) -> np.ndarray:
    return np.searchsorted(register.ids, labels)


def new_id(register: Register, step: int, arrival: int, on_probation: bool) -> int:
    label, register.next_id = register.next_id, register.next_id + 1
    entry = (label, step, arrival, arrival, 0, False, on_probation)
    for name, value in zip(_COLUMNS, entry, strict=True):
        setattr(register, name, np.append(getattr(register, name), value))
    return label


def merge(register: Register, label: int, into: int) -> Event:
    both = places(register, np.array([label, into]))
    register.sizes[both] = register.sizes[both].sum()
    register.born_at[both] = register.born_at[both].min()
    register.on_probation[both] = register.on_probation[both].all()
    register.last_arrival[both] = register.last_arrival[both].max()
    _keep(register, register.ids != label)
    return Event("merge", label, into)


def count(register: Register, labels: np.ndarray) -> np.ndarray:
    """How many of `labels` each ID has."""
    return np.bincount(places(register, labels[labels >= 0]), minlength=len(register.ids))


def note_seen(
    register: Register, labels: np.ndarray, arrivals: np.ndarray, began_at: int
) -> np.ndarray:
    """Marks the newborns that have now lasted: for long, or for most of a young stream's life."""
    np.maximum.at(register.last_arrival, places(register, labels), arrivals)
    life = register.last_arrival - register.born_at
    has_lasted = register.on_probation & (
        life >= np.minimum(tuned.LASTING_ROWS, register.born_at - began_at)
    )
    register.on_probation &= ~has_lasted
    return has_lasted


def age(register: Register, now: int, began_at: int) -> list[Event]:
    """Put quiet IDs to sleep, wake those that are back, and forget the long dead."""
    silence = now - register.last_arrival
    gaps = (register.last_arrival - register.born_at) / np.maximum(register.sizes, 1)
    # Among many clusters, even a usual one is seldom seen.
    gaps = np.maximum(gaps, np.count_nonzero(~register.dormant))
    quiet = silence > np.maximum(tuned.LASTING_ROWS, tuned.QUIET_GAPS * gaps)
    # Only a row wakes a cluster, and not a change in the count.
    quiet |= register.dormant & (silence > tuned.LASTING_ROWS)
    quiet |= register.last_arrival < began_at
    flipped = np.flatnonzero(quiet != register.dormant)
    events = [Event("dormant" if quiet[i] else "revival", int(register.ids[i])) for i in flipped]
    register.dormant = quiet
    # Some room is always left for births.
    excess = max(quiet.sum() - tuned.MOST_DORMANT, len(quiet) - limits.CLUSTERS * 9 // 10, 0)
    is_dead = silence > tuned.LIFETIME_ROWS
    is_dead[np.argsort(-silence * quiet, kind="stable")[:excess]] = True
    is_dead &= quiet & (silence > silence.min(initial=now))
    return events + expire(register, is_dead)


def expire(register: Register, is_dead: np.ndarray) -> list[Event]:
    events = [Event("expiry", label) for label in register.ids[is_dead].tolist()]
    if events:
        _keep(register, ~is_dead)
    return events


def _keep(register: Register, kept: np.ndarray) -> None:
    for name in _COLUMNS:
        setattr(register, name, getattr(register, name)[kept])
