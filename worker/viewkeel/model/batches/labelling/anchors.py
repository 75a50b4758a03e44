"""The anchors that label rows, and how far a row lies from its anchor in each view."""

import msgspec
import numpy as np

from viewkeel.model.batches.labelling.encoder import Codes
from viewkeel.model.stages.clustering.anchors import (
    Match,
    match_anchors,
    place_anchors,
    with_offsets,
)
from viewkeel.model.stages.linalg import TINY, squared_lengths


class Anchors(msgspec.Struct):
    """Every cluster has the same number of anchors, in one run; a small one repeats its own."""

    clusters: int
    # Each point, and then minus half its squared length.
    points: np.ndarray
    codes: Codes
    # Clusters by their anchors: of the cluster's rows, the share that each anchor stands for.
    shares: np.ndarray
    # How firmly the rows behind each anchor belong to its cluster.
    firmness: np.ndarray

    def match(self, embedding: np.ndarray) -> Match:
        return match_anchors(embedding, self.points, self.clusters)

    def match_alone(self, codes: Codes, view: int) -> np.ndarray:
        """The cluster that one view would choose for each row."""
        points = with_offsets(self.codes.views[view])
        points[~self.codes.present[:, view], -1] = np.finfo(np.float32).min
        return match_anchors(codes.views[view], points, self.clusters).clusters

    def misfits(self, codes: Codes, anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's squared distance from its anchor in each view, and where that is known."""
        misfits = codes.leftover.copy()
        for view, (code, own) in enumerate(zip(codes.views, self.codes.views, strict=True)):
            errors = own.take(anchors, axis=0)
            errors -= code
            misfits[:, view] += squared_lengths(errors)
        known = codes.present & self.codes.present.take(anchors, axis=0)
        return np.where(known, misfits, 0), known


def fit_anchors(
    embedding: np.ndarray,
    codes: Codes,
    clusters: np.ndarray,
    firmness: np.ndarray,
    rng: np.random.Generator,
) -> Anchors:
    """`clusters` numbers the rows' clusters from 0, without gaps."""
    means = place_anchors(embedding, clusters, rng)
    have = means @ codes.present.astype(np.float32)
    views = [means @ code / (have[:, [view]] + TINY) for view, code in enumerate(codes.views)]
    sizes = np.bincount(clusters)
    shares = np.diff(means.indptr).reshape(len(sizes), -1) / sizes[:, None]
    own = Codes(views, have > 0, np.zeros_like(have))
    return Anchors(
        len(sizes),
        with_offsets(means @ embedding),
        own,
        shares.astype(np.float32),
        means @ firmness,
    )
