"""Markdown tables, and verdicts on targets."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Target:
    """It is not `judged` where the data that it was set on is absent or cut short."""

    what: str
    measured: float
    at_least: float | None = None
    at_most: float | None = None
    unit: str = ""
    judged: bool = True
    under: float | None = None

    @property
    def cells(self) -> list[str]:
        if self.under is not None:
            goal, met = f"under {self.under:g}", self.measured < self.under
        elif self.at_most is None:
            goal, met = f"at least {self.at_least:g}", self.measured >= self.at_least
        else:
            goal, met = f"at most {self.at_most:g}", self.measured <= self.at_most
        verdict = ("met" if met else "**missed**") if self.judged else "not judged"
        return [self.what, _cell(self.measured) + self.unit, goal + self.unit, verdict]


def print_targets(targets: Iterable[Target]) -> None:
    print_table("Targets", ["What", "Measured", "Target", "Result"], [t.cells for t in targets])


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence]) -> None:
    """Floats get about three figures, and None an empty cell."""
    lines = [header, ["---"] * len(header), *([_cell(value) for value in row] for row in rows)]
    print(f"\n### {title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)


def with_mean(rows: list[list]) -> list[list]:
    """Rows of a name and numbers, and then one of the columns' means."""
    return [*rows, ["**mean**", *np.mean([row[1:] for row in rows], axis=0)]]


def _cell(value: object) -> str:
    if isinstance(value, float | np.floating):
        size = abs(value)
        return f"{value:,.{0 if size >= 1000 else 1 if size >= 10 else 2 if size >= 0.1 else 3}f}"
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    return "" if value is None else str(value)
