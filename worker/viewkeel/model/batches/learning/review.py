"""Learning: the remembered and the fresh rows together give a new labeller and a new memory."""

import msgspec
import numpy as np

from viewkeel.model.batches.labelling.encoder import Codes, Encoder, fit_encoder
from viewkeel.model.batches.labelling.labeller import Labeller, fit_labeller
from viewkeel.model.batches.learning.partition import Partitioner
from viewkeel.model.batches.learning.recall import Case
from viewkeel.model.batches.learning.screening import find_strays
from viewkeel.model.batches.options import BatchOptions
from viewkeel.model.identity import Alignment
from viewkeel.model.matrices import present_rows

SCREENINGS = 2
# Where more of the fresh rows than this are outliers, it is the model that is out of date.
MOST_OUTLIERS = 0.3


class Findings(msgspec.Struct, kw_only=True):
    labeller: Labeller
    alignment: Alignment
    # The shares of the fresh rows that belong to new concepts, and that fit nothing.
    newborn: float
    strays: float


def review(case: Case, partitioner: Partitioner) -> Findings:
    """Leaves in `case.sample` the rows worth remembering, under their new labels."""
    options, rng = partitioner.options, partitioner.rng
    offered = max(case.fresh, 1)
    encoder, codes = _fit_encoder(case, rng, options)
    embedding = encoder.embed(codes)
    alignment, newborn = partitioner.label(case, embedding)
    case.sample.labels = alignment.labels

    kept = np.ones(len(embedding), bool)
    outliers = case.outliers & ~newborn[case.old :]
    if options.outliers and outliers.sum() <= MOST_OUTLIERS * offered:
        kept[case.old :] = ~outliers
    strays = 1 - int(kept[case.old :].sum()) / offered
    case.keep(kept)
    labeller = fit_labeller(encoder, codes.take(kept), embedding[kept], case.sample.labels, rng)
    return Findings(
        labeller=labeller, alignment=alignment, newborn=int(newborn.sum()) / offered, strays=strays
    )


def _fit_encoder(
    case: Case, rng: np.random.Generator, options: BatchOptions
) -> tuple[Encoder, Codes]:
    """Rows that resemble no others leave the case."""
    for _ in range(SCREENINGS):
        views = {name: data for name, data in case.sample.views.items() if present_rows(data).any()}
        encoder, codes = fit_encoder(views, len(case.sample), rng, options)
        if not options.outliers:
            break
        strays, gross = find_strays(codes, case.old, rng)
        case.keep(~strays)
        codes = codes.take(~strays)
        if not gross:
            break
    return encoder, codes
