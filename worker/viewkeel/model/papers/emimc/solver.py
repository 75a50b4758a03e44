"""ADMM for one view's representation Z (the paper's section 4), with rows as samples.

    minimise  ||X - Z A||_2,1 + alpha ||Z - Z_previous P||^2 + beta ARMR(stack(Z_history, Z))

with A and P orthonormal. The first view has the first term alone. The two penalties, mu and rho,
are always equal, and the multipliers are kept divided by them.
"""

from dataclasses import dataclass

import numpy as np

from viewkeel.model.papers.algebra import nearest_orthonormal
from viewkeel.model.papers.emimc.options import EmimcOptions
from viewkeel.model.papers.emimc.tensor import removed_across_slices, removed_along_samples
from viewkeel.model.stages.linalg import TINY, leading_eigenpairs, row_chunks, squared_lengths

FIRST_PENALTY, LAST_PENALTY, GROWTH = 1e-4, 1e10, 2.0
# X's rows have length 1 and Z's about that at most, so the rows that eq. 17 shrinks stay shorter
# than 4. Up to this penalty, it therefore leaves E at zero.
LINEAR_PENALTY = 1 / 4
# Directions weaker than this share of the strongest are rounding errors.
RANK_CUT = 1e-11


@dataclass
class Iterate:
    """`data` is X as `shortened` gives it. `memory` is Z_previous and Z_history, or empty."""

    data: np.ndarray
    memory: list[np.ndarray]
    # Z; X - E; Y / mu; and the two slices of J / rho.
    codes: np.ndarray
    cleaned: np.ndarray
    multiplier: np.ndarray
    tensor_multiplier: np.ndarray
    iterations: int = 0
    # The sums of squares of X - Z A - E and of stack(Z_history, Z) - M.
    misfit: float = np.inf
    tensor_misfit: float = 0.0

    @property
    def penalty(self) -> float:
        return min(FIRST_PENALTY * GROWTH**self.iterations, LAST_PENALTY)


def represent(
    data: np.ndarray, memory: list[np.ndarray], options: EmimcOptions
) -> tuple[np.ndarray, dict[str, float]]:
    """Z, and how the solver fared. Residuals are root mean squares over the rows."""
    rows = len(data)

    def run(state: Iterate, up_to: float) -> None:
        while (
            state.penalty <= up_to
            and state.iterations < options.max_iterations
            and max(state.misfit, state.tensor_misfit) > rows * options.tolerance**2
        ):
            _step(state, options)

    # The early rounds magnify rounding errors, so they run in float64.
    if options.along_samples:
        state = _start(data.astype(np.float64), memory, options)
    else:
        # While E is zero, each iterate's rows are a linear map of the inputs' rows, and the map
        # depends only on the inputs' Gram matrix. A few rows with the same one stand in for all.
        inputs = np.hstack([data, *memory])
        stand_ins, inverse = _same_gram(inputs)
        bounds = data.shape[1] + options.width * np.arange(len(memory))
        few_data, *few_memory = np.split(stand_ins, bounds, axis=1)
        state = _start(few_data, few_memory, options)
        run(state, LINEAR_PENALTY)
        state.data, state.cleaned, state.memory = data, data, memory
        state.codes, state.multiplier, state.tensor_multiplier = (
            inputs @ (inverse @ few).astype(np.float32)
            for few in (state.codes, state.multiplier, state.tensor_multiplier)
        )
        del inputs
    run(state, LAST_PENALTY)
    residual, tensor_residual = np.sqrt([state.misfit / rows, state.tensor_misfit / rows]).tolist()
    return state.codes, {
        "iterations": float(state.iterations),
        "residual": residual,
        "tensor_residual": tensor_residual,
        "converged": float(max(residual, tensor_residual) <= options.tolerance),
    }


def _same_gram(inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A square matrix with the Gram matrix of `inputs`, and its pseudo-inverse."""
    gram = np.zeros((inputs.shape[1],) * 2)
    for span in row_chunks(*inputs.shape):
        block = inputs[span].astype(np.float64)
        gram += block.T @ block
    squares, vectors = leading_eigenpairs(gram, len(gram))
    values = np.sqrt(squares) * (squares > RANK_CUT * squares[0])
    inverse = vectors * (values > 0) / np.maximum(values, TINY)
    return (vectors * values).T, inverse


def _start(data: np.ndarray, memory: list[np.ndarray], options: EmimcOptions) -> Iterate:
    """Z begins on the view's principal axes, which association turns to face the history."""
    within = data[:, :-1]
    codes = within @ leading_eigenpairs(within.T @ within, options.width)[1]
    if memory and options.association:
        codes = codes @ nearest_orthonormal(codes.T @ memory[1])
    slices = np.zeros((len(memory), *codes.shape))
    return Iterate(data, memory, codes, data, np.zeros_like(data), slices)


def _step(state: Iterate, options: EmimcOptions) -> None:
    """One round of Algorithm 1."""
    penalty = state.penalty
    # Eq. 13. The last column of X stands for what lies outside the axes, so A cannot use it.
    products = state.codes.T @ state.cleaned + state.codes.T @ state.multiplier
    basis = np.pad(nearest_orthonormal(products[:, :-1]), ((0, 0), (0, 1)))

    # Eq. 17: E is the part of each row of C that reaches past 1 / mu.
    error = state.data + state.multiplier
    error -= state.codes @ basis
    # A stand-in is long because it sums many rows, none of which would be shrunk.
    lengths = np.sqrt(squared_lengths(error)) * (penalty > LINEAR_PENALTY)
    error *= (1 - 1 / np.maximum(penalty * lengths, 1))[:, None]
    state.cleaned = np.subtract(state.data, error, out=error)

    # Eq. 15, or eq. 26 for a later view.
    codes = (state.cleaned + state.multiplier) @ basis.T
    state.codes = _with_memory(codes, state, options) if state.memory else codes

    # Eq. 27 and 28.
    residual = state.codes @ -basis
    residual += state.cleaned
    state.misfit = float(np.vdot(residual, residual))
    state.iterations += 1
    state.multiplier += residual
    state.multiplier *= penalty / state.penalty
    state.tensor_multiplier *= penalty / state.penalty


def _with_memory(fitted: np.ndarray, state: Iterate, options: EmimcOptions) -> np.ndarray:
    """Z from the data's best fit, association (eq. 19) and consolidation; also updates J."""
    (previous, history), (alpha, beta, sharpness) = state.memory, options.weights
    tensor = state.tensor_multiplier.copy()
    tensor[0] += history
    tensor[1] += state.codes
    remove = removed_along_samples if options.along_samples else removed_across_slices
    # M is the tensor less this, so eq. 26's M - J / rho is Z less its second slice.
    removed = remove(tensor, beta / state.penalty, sharpness)

    pull = 2 * alpha / state.penalty
    codes = previous @ (pull * nearest_orthonormal(previous.T @ state.codes))
    codes += fitted
    codes += state.codes
    codes -= removed[1]
    codes /= 2 + pull

    removed[1] += codes
    removed[1] -= state.codes
    residual = np.subtract(removed, state.tensor_multiplier, out=tensor)
    state.tensor_misfit, state.tensor_multiplier = float(np.vdot(residual, residual)), removed
    return codes
