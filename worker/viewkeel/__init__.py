"""Multi-view clustering of streams, with label IDs that keep their meaning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from viewkeel.clusterers import BatchClusterer, ViewClusterer

__all__ = ["BatchClusterer", "ViewClusterer"]


def __getattr__(name: str) -> Any:
    # On demand, so that `viewkeel --help` does not wait for numpy.
    if name in __all__:
        return getattr(import_module("viewkeel.clusterers"), name)
    raise AttributeError(f"module 'viewkeel' has no attribute {name!r}")
