"""One round of the solver on some rows, in place. Its symbols are those of `solver`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from viewkeel.model.linalg import squared_lengths
from viewkeel.model.papers.emimc.tensor import Remover, slice_grams


@dataclass
class Round:
    """What all rows share in one round."""

    penalty: float
    # This penalty over the next.
    rescale: float
    shrinks: bool
    # A, 2 alpha / mu, and P (eq. 19).
    basis: np.ndarray
    pull: float
    turn: np.ndarray
    # None where consolidation takes nothing away.
    remove: Remover | None = None


@dataclass
class Sums:
    """Over all rows. Each matrix is 0 until something is added to it."""

    # Z' (X - E + Y / mu), Z_previous' Z, and those of the tensor that the next round shrinks.
    with_data: Any = 0
    with_previous: Any = 0
    slice_grams: Any = 0
    # The squares of X - Z A - E and of stack(Z_history, Z) - M.
    misfit: float = 0.0
    tensor_misfit: float = 0.0


@dataclass
class Block:
    """X, the way to Z_previous and Z_history, Z, Y / mu, and the first slice of J / rho.

    That slice is what the last round removed, which is usually nothing, and then None.
    """

    data: np.ndarray
    memory: Callable[[], list[np.ndarray]]
    codes: np.ndarray
    multiplier: np.ndarray
    history_multiplier: np.ndarray | None = None

    def step(self, this: Round, last: Round | None, sums: Sums) -> None:
        memory, cleaned = self.memory(), self._cleaned(this)
        # Eq. 15, or eq. 26 for a later view.
        codes = (cleaned + self.multiplier) @ this.basis.T
        codes_multiplier: np.ndarray | float = 0
        if memory:
            codes_multiplier = self._heed(memory, codes, this, last, sums)
        self.codes[:] = codes

        # Eq. 27.
        residual = cleaned - codes @ this.basis
        sums.misfit += _squares(residual)
        self.multiplier += residual
        self.multiplier *= this.rescale
        self.add_to(sums, cleaned, memory, codes_multiplier)

    def add_to(
        self,
        sums: Sums,
        cleaned: np.ndarray,
        memory: list[np.ndarray],
        codes_multiplier: np.ndarray | float,
    ) -> None:
        sums.with_data += (self.codes.T @ (cleaned + self.multiplier)).astype(np.float64)
        if memory:
            previous, history = memory
            sums.with_previous += (previous.T @ self.codes).astype(np.float64)
            sums.slice_grams += slice_grams(*self._tensor(history, codes_multiplier))

    def _cleaned(self, this: Round) -> np.ndarray:
        """X - E, where E is the part of each row of C that reaches past 1 / mu (eq. 17)."""
        if not this.shrinks:
            return self.data
        error = self.data + self.multiplier
        error -= self.codes @ this.basis
        error *= (1 - 1 / np.maximum(this.penalty * np.sqrt(squared_lengths(error)), 1))[:, None]
        return np.subtract(self.data, error, out=error)

    def _heed(
        self,
        memory: list[np.ndarray],
        codes: np.ndarray,
        this: Round,
        last: Round | None,
        sums: Sums,
    ) -> np.ndarray:
        """Add association and consolidation to the data's best fit, which `codes` holds.

        Also updates J (eq. 28), and returns its second slice.
        """
        previous, history = memory
        before = self._codes_multiplier(previous, last) if last else 0
        # M is the tensor less what is removed, so eq. 26's M - J / rho is Z less its second slice.
        removed = this.remove(np.stack(self._tensor(history, before))) if this.remove else None
        kept = self.codes if removed is None else self.codes - removed[1]
        codes += previous @ this.turn * this.pull
        codes += kept
        codes /= 2 + this.pull

        after = codes - kept
        sums.tensor_misfit += _squares(after - before)
        history_before = 0 if self.history_multiplier is None else self.history_multiplier
        sums.tensor_misfit += _squares((0 if removed is None else removed[0]) - history_before)
        self.history_multiplier = None if removed is None else removed[0] * this.rescale
        return after * this.rescale

    def _codes_multiplier(self, previous: np.ndarray, last: Round) -> np.ndarray:
        """J's second slice. Z was set where the Lagrangian is flat, so Y, Z and P determine it."""
        strain = self.codes - previous @ last.turn
        strain *= last.pull * last.rescale
        return self.multiplier @ last.basis.T - strain

    def _tensor(
        self, history: np.ndarray, codes_multiplier: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray]:
        if self.history_multiplier is not None:
            history = history + self.history_multiplier
        return history, self.codes + codes_multiplier


def _squares(values: np.ndarray | float) -> float:
    return float(np.vdot(values, values))
