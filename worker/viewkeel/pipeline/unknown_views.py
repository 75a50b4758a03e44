"""Tells a misspelt view from a new one, which comes beside a view that the model knows."""

import numpy as np
from msgspec.structs import replace

from viewkeel.errors import InputError
from viewkeel.model.base import BatchModel, Model
from viewkeel.model.matrices import present_rows
from viewkeel.pipeline.remedies import RESET
from viewkeel.wire.rows import Rows

Refused = tuple[list[Rows], InputError]

_TO_ADD = f"mend the name; to add a view, send it beside a known one; to replace them all, {RESET}"
_NO_ADDING = f"mend the name; this stream's method cannot gain a view, so to add one, {RESET}"
_AS_A_VIEW = "mend the name; to add a view, first send it in `view` messages"


def split_off_unknown(rows: Rows, model: Model) -> tuple[Rows, Refused | None]:
    """The rows that the model can use; and those that it cannot, with the cause."""
    known = model.view_widths
    if not model.has_learned or rows.views.keys() <= known.keys():
        return rows, None
    present = {name: present_rows(matrix) for name, matrix in rows.views.items()}
    has_known = np.any([has & (name in known) for name, has in present.items()], axis=0)
    gains_views = isinstance(model, BatchModel) and model.gains_views
    strange = [
        name
        for name, has in present.items()
        if name not in known and not (gains_views and has[has_known].any())
    ]
    if not strange:
        return rows, None
    views = {name: matrix for name, matrix in rows.views.items() if name not in strange}
    is_refused = np.any([present[name] for name in strange], axis=0) | (not views)
    usable = replace(rows, views=views).select(np.flatnonzero(~is_refused))
    message = f"the stream knows {[*known]}, and no view named {strange}"
    otherwise = _NO_ADDING if isinstance(model, BatchModel) else _AS_A_VIEW
    error = InputError(message, "shape", _TO_ADD if gains_views else otherwise)
    return usable, ([rows.select(np.flatnonzero(is_refused))], error)
