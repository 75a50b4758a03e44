"""ADMM for one view's representation Z (the paper's section 4), with rows as samples.

    minimise  ||X - Z A||_2,1 + alpha ||Z - Z_previous P||^2 + beta ARMR(stack(Z_history, Z))

with A and P orthonormal. The first view has the first term alone. The two penalties, mu and rho,
are always equal, and the multipliers are kept divided by them.

Rows affect each other only through a few small sums. So each round is one pass over blocks of
rows, which uses the sums of the round before and gathers those for the next.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from viewkeel.model.linalg import TINY, leading_eigenpairs, row_chunks
from viewkeel.model.papers.algebra import nearest_orthonormal
from viewkeel.model.papers.emimc.block import Block, Round, Sums
from viewkeel.model.papers.emimc.options import EmimcOptions
from viewkeel.model.papers.emimc.tensor import removed_along_samples, remover_across_slices
from viewkeel.model.threads import one_blas_thread

FIRST_PENALTY, LAST_PENALTY, GROWTH = 1e-4, 1e10, 2.0
# X's rows have length 1 and Z's about that at most, so the rows that eq. 17 shrinks stay shorter
# than 4. Up to this penalty, it therefore leaves E at zero.
LINEAR_PENALTY = 1 / 4
# Directions weaker than this share of the strongest are rounding errors.
RANK_CUT = 1e-11
# A block's rows are counted as this many times X's width, so that its temporaries fit the cache.
WIDTHS_IN_CACHE = 2

# Z_previous and Z_history of a run of rows, or nothing for the first view.
Memory = Callable[[slice], list[np.ndarray]]


@dataclass
class Iterate:
    blocks: list[Block]
    sums: Sums
    iterations: int = 0
    last: Round | None = None


@one_blas_thread()
def represent(
    data: np.ndarray, memory: Memory, options: EmimcOptions
) -> tuple[np.ndarray, dict[str, float]]:
    """Z for X as `shortened` gives it, and how the solver fared.

    Residuals are root mean squares over the rows.
    """
    rows = len(data)

    def run(state: Iterate, up_to: float) -> None:
        while (
            _penalty(state.iterations) <= up_to
            and state.iterations < options.max_iterations
            and max(state.sums.misfit, state.sums.tensor_misfit) > rows * options.tolerance**2
        ):
            _step(state, options)

    # The early rounds magnify rounding errors, so they run in float64.
    if options.along_samples:
        state = _start(data.astype(np.float64), memory(slice(None)), options)
        codes = state.blocks[0].codes
    else:
        # While E is zero, each iterate's rows are a linear map of the inputs' rows, and the map
        # depends only on the inputs' Gram matrix. A few rows with the same one stand in for all.
        stand_ins, inverse = _same_gram(data, memory)
        bounds = np.arange(data.shape[1], len(stand_ins), options.width)
        few_data, *few_memory = np.split(stand_ins, bounds, axis=1)
        state = _start(few_data, few_memory, options)
        run(state, LINEAR_PENALTY)
        codes, state.blocks = _for_all_rows(state.blocks[0], inverse, data, memory)
    run(state, LAST_PENALTY)
    misfits = np.array([state.sums.misfit, state.sums.tensor_misfit])
    residual, tensor_residual = np.sqrt(misfits / rows).tolist()
    return codes, {
        "iterations": float(state.iterations),
        "residual": residual,
        "tensor_residual": tensor_residual,
        "converged": float(max(residual, tensor_residual) <= options.tolerance),
    }


def _penalty(iterations: int) -> float:
    return min(FIRST_PENALTY * GROWTH**iterations, LAST_PENALTY)


def _spans(data: np.ndarray) -> list[slice]:
    return list(row_chunks(len(data), WIDTHS_IN_CACHE * data.shape[1]))


def _same_gram(data: np.ndarray, memory: Memory) -> tuple[np.ndarray, np.ndarray]:
    """A square matrix with the Gram matrix of all the inputs, and its pseudo-inverse."""
    blocks = (np.hstack([data[span], *memory(span)], dtype=np.float64) for span in _spans(data))
    gram = np.asarray(sum(block.T @ block for block in blocks))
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
    block, sums = Block(data, lambda: memory, codes, np.zeros_like(data)), Sums(misfit=np.inf)
    block.add_to(sums, data, memory, 0)
    return Iterate([block], sums)


def _for_all_rows(
    few: Block, inverse: np.ndarray, data: np.ndarray, memory: Memory
) -> tuple[np.ndarray, list[Block]]:
    """Z, and the blocks that share it, as they would be had every row taken part so far."""
    to_codes = (inverse @ few.codes).astype(np.float32)
    to_multiplier = (inverse @ few.multiplier).astype(np.float32)
    removed = few.history_multiplier
    to_history = None if removed is None else (inverse @ removed).astype(np.float32)
    codes, multiplier = np.empty((len(data), few.codes.shape[1]), np.float32), np.empty_like(data)
    blocks = []
    for span in _spans(data):
        inputs = np.hstack([data[span], *memory(span)])
        codes[span], multiplier[span] = inputs @ to_codes, inputs @ to_multiplier
        history = None if to_history is None else inputs @ to_history
        blocks.append(
            Block(data[span], partial(memory, span), codes[span], multiplier[span], history)
        )
    return codes, blocks


def _step(state: Iterate, options: EmimcOptions) -> None:
    """One round of Algorithm 1."""
    this, sums = _next_round(state, options), Sums()
    for block in state.blocks:
        block.step(this, state.last, sums)
    state.sums, state.last = sums, this
    state.iterations += 1


def _next_round(state: Iterate, options: EmimcOptions) -> Round:
    penalty, sums = _penalty(state.iterations), state.sums
    (alpha, beta, sharpness), dtype = options.weights, state.blocks[0].codes.dtype
    # Eq. 13. The last column of X stands for what lies outside the axes, so A cannot use it.
    basis = np.pad(nearest_orthonormal(sums.with_data[:, :-1]), ((0, 0), (0, 1)))
    this = Round(
        penalty=penalty,
        rescale=penalty / _penalty(state.iterations + 1),
        # A stand-in is long because it sums many rows, none of which would be shrunk.
        shrinks=penalty > LINEAR_PENALTY,
        basis=basis.astype(dtype),
        pull=2 * alpha / penalty,
        turn=np.eye(len(basis), dtype=dtype),
    )
    if np.ndim(sums.with_previous):
        this.turn = nearest_orthonormal(sums.with_previous).astype(dtype)
        this.remove = (
            partial(removed_along_samples, weight=beta / penalty, sharpness=sharpness)
            if options.along_samples
            else remover_across_slices(sums.slice_grams, beta / penalty, sharpness)
        )
    return this
