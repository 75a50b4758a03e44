"""Charts as inline SVG. All text is escaped here."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape

import numpy as np

from viewkeel.model.types import NO_CLUSTER

WIDTH, HEIGHT = 520, 230
LEFT, RIGHT, TOP, BOTTOM = 42, WIDTH - 24, 10, HEIGHT - 26
MAP_SIZE = 520
_PALETTE = (
    *("#3b6fd4", "#e8862e", "#2f9e66", "#d6455d", "#8a63d2"),
    *("#a06a45", "#e27fc0", "#aab02c", "#2bb3c4", "#1f4f6b"),
)
_GREY = "#a0a4ab"
_GOLDEN_ANGLE = 137.508
_MOST_TICKS = 7
_TICK_CHARACTERS = 11
_MOST_MARKED_POINTS = 40
_MOST_NAMED_CLUSTERS = 40


def colour(number: int) -> str:
    if number == NO_CLUSTER:
        return _GREY
    if number < len(_PALETTE):
        return _PALETTE[number]
    return f"hsl({number * _GOLDEN_ANGLE % 360:.0f} 55% {40 + 10 * (number % 3)}%)"


def lines(series: Mapping[str, Sequence[float | None]], ticks: Sequence[str]) -> str:
    """Shares between 0 and 1, one for each tick. None leaves a point out."""
    highest = max(value or 0 for values in series.values() for value in values)
    top = next(bound for bound in (0.2, 0.4, 0.6, 0.8, 1.0, highest) if bound >= highest - 1e-6)
    shapes = []
    for number, values in enumerate(series.values()):
        pairs = zip(_xs(ticks), values, strict=True)
        points = [(x, _y(value / top)) for x, value in pairs if value is not None]
        shapes.append(f'<polyline points="{_points(points)}" stroke="{colour(number)}"/>')
        if len(points) <= _MOST_MARKED_POINTS:
            shapes += [_dot(x, y, number) for x, y in points]
    return _chart(shapes, ticks, top) + legend(series)


def bands(series: Mapping[int, Sequence[float]], ticks: Sequence[str]) -> str:
    """Each series' share of the whole at each tick, stacked. Its key picks its colour."""
    amounts = np.array(list(series.values()), float)
    xs = _xs(ticks) if len(ticks) > 1 else np.array([LEFT, RIGHT])
    shares = np.broadcast_to(amounts / amounts.sum(axis=0).clip(1e-9), (len(amounts), len(xs)))
    shapes = []
    for number, share, upper in zip(series, shares, shares.cumsum(axis=0), strict=True):
        edges = np.append(upper, (upper - share)[::-1])
        outline = zip(np.append(xs, xs[::-1]), _y(edges), strict=True)
        shapes.append(f'<polygon points="{_points(outline)}" fill="{colour(number)}"/>')
    return _chart(shapes, ticks, 1.0)


def scatter(points: np.ndarray, labels: np.ndarray) -> str:
    """Points in the plane, with each cluster's ID at its middle."""
    unit = (points - points.min(axis=0)) / np.ptp(points, axis=0).clip(1e-9)
    placed = (0.04 + 0.92 * unit) * MAP_SIZE
    shapes = [_dot(x, y, label) for (x, y), label in zip(placed, labels.tolist(), strict=True)]
    clusters = np.unique(labels[labels != NO_CLUSTER])
    for label in clusters if len(clusters) <= _MOST_NAMED_CLUSTERS else ():
        x, y = np.median(placed[labels == label], axis=0)
        shapes.append(f'<text class="name" x="{x:.0f}" y="{y + 6:.0f}">{label}</text>')
    return f'<svg viewBox="0 0 {MAP_SIZE} {MAP_SIZE}">{"".join(shapes)}</svg>'


def legend(names: Iterable[str]) -> str:
    entries = (f"<span>{swatch(number)}{escape(name)}</span>" for number, name in enumerate(names))
    return f'<p class="legend">{" ".join(entries)}</p>'


def swatch(number: int) -> str:
    return f'<i style="background:{colour(number)}"></i>'


def _chart(shapes: list[str], ticks: Sequence[str], top: float) -> str:
    axes = []
    for share in np.linspace(0, 1, 5):
        y = _y(share)
        axes.append(f'<line x1="{LEFT}" x2="{RIGHT}" y1="{y:.0f}" y2="{y:.0f}"/>')
        axes.append(f'<text class="y" x="{LEFT - 7}" y="{y + 4:.0f}">{share * top:.0%}</text>')
    stride = -(-len(ticks) // _MOST_TICKS)
    for x, tick in list(zip(_xs(ticks), ticks, strict=True))[::stride]:
        short = escape(tick[:_TICK_CHARACTERS])
        axes.append(f'<text x="{x:.0f}" y="{HEIGHT - 7}">{short}</text>')
    return f'<svg viewBox="0 0 {WIDTH} {HEIGHT}">{"".join(axes + shapes)}</svg>'


def _xs(ticks: Sequence[str]) -> np.ndarray:
    return np.linspace(LEFT, RIGHT, len(ticks)) if len(ticks) > 1 else np.array([WIDTH / 2])


def _y(share: np.ndarray | float) -> np.ndarray:
    return BOTTOM - np.asarray(share) * (BOTTOM - TOP)


def _points(points: Iterable[tuple[float, np.ndarray]]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def _dot(x: float, y: np.ndarray, number: int) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3" fill="{colour(number)}"/>'
