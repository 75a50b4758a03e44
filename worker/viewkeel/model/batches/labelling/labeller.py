"""All that is needed to label a row. It changes only at a review."""

from functools import cached_property, partial

import msgspec
import numpy as np

from viewkeel.model.batches.labelling.anchors import Anchors, fit_anchors
from viewkeel.model.batches.labelling.encoder import Codes, Encoder, encode
from viewkeel.model.batches.labelling.norms import Norms, fit_norms, fit_reaches
from viewkeel.model.batches.memory import seniority
from viewkeel.model.stages.clustering.anchors import Match, match_anchors, with_offsets
from viewkeel.model.stages.clustering.kmeans import group_means
from viewkeel.model.stages.misfit import OUTLYING
from viewkeel.model.types import NO_CLUSTER, Views

# A view with less than this share of an even weight has been written off.
DISCOUNTED = 0.2


class Reading(msgspec.Struct, kw_only=True):
    """What the labeller makes of some rows."""

    codes: Codes
    # Whether a row has any view that the labeller knows.
    legible: np.ndarray
    embedding: np.ndarray
    # The nearest cluster's index, for outliers too.
    clusters: np.ndarray
    anchors: np.ndarray
    # From the anchor in the embedding, squared.
    distances: np.ndarray
    confidence: np.ndarray
    strangeness: np.ndarray
    outliers: np.ndarray
    # Whether a row is past its cluster's reach. The embedding is less noisy than a wide view.
    remote: np.ndarray
    # Rows by views; 0 where a view is absent.
    view_strangeness: np.ndarray


class Labeller(msgspec.Struct, dict=True):
    """`ids` holds each cluster's ID, in rising order."""

    encoder: Encoder
    anchors: Anchors
    norms: Norms
    ids: np.ndarray
    reaches: np.ndarray = msgspec.field(default_factory=partial(np.full, 1, np.inf))

    @property
    def view_names(self) -> list[str]:
        return list(self.encoder.projections)

    @property
    def view_weights(self) -> dict[str, float]:
        return dict(zip(self.view_names, self.encoder.fusion.view_weights.tolist(), strict=True))

    @cached_property
    def leanings(self) -> np.ndarray:
        """By view: 1 if a worse fit is news, and -1 if it is so discounted that a better one is."""
        weights = self.encoder.fusion.view_weights
        return np.where(weights * len(weights) < DISCOUNTED, -1, 1).astype(np.float32)

    def read(self, views: Views, rows: int) -> Reading:
        return self.read_codes(encode(self.encoder.projections, views, rows))

    def read_codes(self, codes: Codes) -> Reading:
        embedding = self.encoder.embed(codes)
        match = self.anchors.match(embedding)
        misfits, known = self.anchors.misfits(codes, match.anchors)
        logs = self.norms.overall(misfits, known)
        strangeness = self.norms.strangeness(logs, match.clusters)
        return Reading(
            codes=codes,
            legible=np.asarray(codes.present.any(axis=1)),
            embedding=embedding,
            clusters=match.clusters,
            anchors=match.anchors,
            distances=match.distances,
            confidence=np.sqrt(match.margin * self.anchors.firmness[match.anchors].clip(max=1)),
            strangeness=strangeness,
            outliers=(logs > self.norms.fence) & (strangeness > OUTLYING),
            remote=match.distances > self.reaches.take(match.clusters, mode="clip"),
            view_strangeness=self.norms.view_strangeness(misfits) * known,
        )

    def each_view(self, codes: Codes) -> dict[str, np.ndarray]:
        """The ID that each view alone would give, or -1 where an item lacks the view."""
        return {
            name: np.where(
                codes.present[:, view], self.ids[self.anchors.match_alone(codes, view)], NO_CLUSTER
            )
            for view, name in enumerate(self.view_names)
        }


def fit_labeller(
    encoder: Encoder,
    codes: Codes,
    embedding: np.ndarray,
    labels: np.ndarray,
    rng: np.random.Generator,
) -> Labeller:
    ids, clusters = np.unique(labels, return_inverse=True)
    misfits, known = np.empty_like(codes.leftover), np.empty_like(codes.present)
    firmness, distances = np.zeros((2, len(labels)), np.float32)
    # Each half of the rows is measured against the other's anchors, as rows to come will be.
    odd = seniority(clusters) % 2 == 1
    alone = np.bincount(clusters)[clusters] == 1
    for half in (odd, ~odd):
        other = ~half | alone
        anchors = fit_anchors(
            embedding[other], codes.take(other), clusters[other], firmness[other], rng
        )
        match = anchors.match(embedding[half])
        firmness[half], distances[half] = _hold(match, clusters[half]), match.distances
        misfits[half], known[half] = anchors.misfits(codes.take(half), match.anchors)
    # The centres doubt a part of a cluster that lies nearer to another.
    count = len(ids)
    centres = with_offsets(group_means(embedding, clusters, count))
    firmness *= _hold(match_anchors(embedding, centres, count), clusters) ** 2
    norms = fit_norms(misfits, known, clusters, encoder.fusion.view_weights)
    anchors = fit_anchors(embedding, codes, clusters, firmness, rng)
    return Labeller(encoder, anchors, norms, ids, fit_reaches(distances, clusters))


def _hold(match: Match, clusters: np.ndarray) -> np.ndarray:
    """From 1 for a row that its own cluster wins clearly, to 0 for one that another does."""
    return (1 + np.where(match.clusters == clusters, match.margin, -match.margin)) / 2
