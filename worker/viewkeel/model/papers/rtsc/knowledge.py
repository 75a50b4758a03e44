"""The knowledge base, and the diversity-aware choice of its samples (the paper's Algorithm 1)."""

import msgspec
import numpy as np

from viewkeel.model.linalg import unit_rows
from viewkeel.model.papers.rtsc.graph import Graph
from viewkeel.model.papers.rtsc.options import RtscOptions
from viewkeel.model.types import ItemId

BISECTIONS = 10
BLOCK_ROWS = 256


class Knowledge(msgspec.Struct):
    """`rows` are the remembered samples, best first, then anchors, which have no id or label."""

    rows: np.ndarray
    ids: list[ItemId]
    labels: np.ndarray


def choose_knowledge(
    seen: Knowledge, graph: Graph, options: RtscOptions, rng: np.random.Generator
) -> Knowledge:
    """What to keep of `seen`, the rows of `graph`. The new anchors take the old ones' place."""
    count = graph.links.shape[1]
    size = max(options.memory, 2 * count) if options.knowledge_base else 0
    linked = graph.links.any(axis=0) & options.remember_anchors & options.knowledge_base
    anchors = np.vstack(graph.anchors).T[linked]
    if options.diversity:
        ranked = np.argsort(graph.losses[: len(seen.ids)], kind="stable")
        # Among the anchors, each of them is a unit vector.
        given = np.eye(count, dtype=np.float32)[linked]
        kept = ranked[select_diverse(graph.coordinates[ranked], given, size - len(anchors))]
    else:
        kept = rng.permutation(len(seen.ids))[: size - len(anchors)]
    return Knowledge(
        np.vstack([seen.rows[kept], anchors]), [seen.ids[row] for row in kept], seen.labels[kept]
    )


def select_diverse(candidates: np.ndarray, given: np.ndarray, count: int) -> np.ndarray:
    """The places of `count` candidates, taken in order, that resemble no earlier choice.

    Similarity is the cosine; `given` counts as chosen already. A binary search on the angle finds
    the strictest threshold that still admits enough.
    """
    chosen = np.arange(min(count, len(candidates)))
    if not 0 < count < len(candidates):
        return chosen
    candidates, given = unit_rows(candidates), unit_rows(given)
    enough, too_wide = 0.0, np.pi
    for _ in range(BISECTIONS):
        angle = (enough + too_wide) / 2
        admitted = _admit(candidates, given, float(np.cos(angle)), count)
        if len(admitted) == count:
            chosen, enough = admitted, angle
        else:
            too_wide = angle
    return chosen


def _admit(candidates: np.ndarray, kept: np.ndarray, threshold: float, count: int) -> np.ndarray:
    """One greedy pass. A block meets only itself and the rows kept, never all other candidates."""
    admitted: list[int] = []
    for start in range(0, len(candidates), BLOCK_ROWS):
        block = candidates[start : start + BLOCK_ROWS]
        fresh = np.flatnonzero((kept @ block.T).max(axis=0, initial=-1) <= threshold)
        apart = block[fresh] @ block[fresh].T <= threshold
        free = np.ones(len(fresh), bool)
        taken = []
        for place, row in enumerate(fresh.tolist()):
            if free[place]:
                taken.append(row)
                free &= apart[place]
        admitted += [start + row for row in taken]
        if len(admitted) >= count:
            break
        kept = np.vstack([kept, block[taken]])
    return np.array(admitted[:count], np.intp)
