"""Ward's hierarchy over small pieces of the data."""

import numpy as np

from viewkeel.model.linalg import group_means, group_sums, renumbered, squared_distances


class Hierarchy:
    """Pieces of different `islands` are merged only when nothing else is left.

    With a `power` under 1, a merge's cost depends less on the sizes than Ward's would.
    """

    def __init__(
        self, points: np.ndarray, pieces: np.ndarray, islands: np.ndarray, power: float
    ) -> None:
        self.pieces = pieces
        self.size = int(pieces.max()) + 1
        means, sizes = group_means(points, pieces), np.bincount(pieces).astype(np.float32)
        homes = np.empty(self.size, np.int64)
        homes[pieces] = islands
        names, floors = np.arange(self.size), np.zeros(self.size)
        merges = [np.zeros((0, 3))]
        # Ward's method allows all mutually nearest pairs to be merged at once.
        while len(names) > 1:
            costs = squared_distances(means, means) / (1 / sizes + 1 / sizes[:, None]) ** power
            costs += (homes != homes[:, None]) * np.float32(len(points))
            np.fill_diagonal(costs, np.inf)
            each, partners = np.arange(len(names)), costs.argmin(axis=1)
            first = np.flatnonzero((partners[partners] == each) & (each < partners))
            # Rounding can leave no pair mutual.
            first = first if len(first) else costs[each, partners].argmin(keepdims=True)
            second = partners[first]
            floors[first] = np.max([costs[first, second], floors[first], floors[second]], axis=0)
            merges.append(np.column_stack([floors[first], names[first], names[second]]))
            each[second] = first
            left, into = np.unique(each, return_inverse=True)
            sums = group_sums(means * sizes[:, None], into)
            sizes = np.bincount(into, sizes).astype(np.float32)
            means, names, homes, floors = (
                sums / sizes[:, None],
                names[left],
                homes[left],
                floors[left],
            )
        steps = np.vstack(merges)
        self._merges = steps[np.argsort(steps[:, 0], kind="stable"), 1:].astype(np.intp)

    def level(self, count: int) -> np.ndarray:
        """Each piece's group, when `count` groups are left."""
        parents = np.arange(self.size)
        kept, absorbed = self._merges[: max(self.size - count, 0)].T
        parents[absorbed] = kept
        while (parents != (roots := parents[parents])).any():
            parents = roots
        return renumbered(parents)
