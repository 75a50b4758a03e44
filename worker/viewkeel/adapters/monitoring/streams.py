"""Gauges labelled with users' own names, of which only a bounded number are ever served."""

import math
import threading
from collections.abc import Callable, Collection

from prometheus_client import Gauge

from viewkeel.adapters.monitoring.catalogue import Catalogue
from viewkeel.model.outcome import Figures

NAMED_STREAMS = 20
NAMED_VIEWS = 24


def balance(sizes: Collection[int]) -> float:
    """The entropy of the sizes, as a share of the most that it could be."""
    total = sum(sizes)
    if len(sizes) < 2 or total == 0:
        return 1.0
    return sum(size / total * math.log(total / size, len(sizes)) for size in sizes if size)


class StreamGauges:
    """The first names keep their places for good.

    Were a place passed on, one scrape would stay small, but Prometheus would collect series
    without end.
    """

    def __init__(self, catalogue: Catalogue) -> None:
        self._view_weight = catalogue.view_weight
        self._readings: dict[Gauge, Callable[[Figures], float]] = {
            catalogue.stream_clusters: lambda figures: len(figures.cluster_sizes),
            catalogue.stream_balance: lambda figures: balance(figures.cluster_sizes.values()),
            catalogue.stream_alignment: lambda figures: figures.alignment_quality,
            catalogue.stream_churn: lambda figures: figures.churn,
            catalogue.stream_drift: lambda figures: figures.drift,
        }
        self._named_views: dict[str, set[str]] = {}
        self._lock = threading.Lock()

    def show(self, stream: str, figures: Figures) -> None:
        with self._lock:
            if stream in self._named_views or len(self._named_views) < NAMED_STREAMS:
                for gauge, reading in self._readings.items():
                    gauge.labels(stream).set(reading(figures))
                self._show_views(stream, figures.view_weights)

    def hide(self, stream: str) -> None:
        with self._lock:
            if stream in self._named_views:
                for gauge in self._readings:
                    gauge.remove(stream)
                self._show_views(stream, {})

    def _show_views(self, stream: str, weights: dict[str, float]) -> None:
        named = self._named_views.setdefault(stream, set())
        for view in named - weights.keys():
            self._view_weight.remove(stream, view)
        for view, weight in weights.items():
            if view in named or len(named) < NAMED_VIEWS:
                named.add(view)
                self._view_weight.labels(stream, view).set(weight)
