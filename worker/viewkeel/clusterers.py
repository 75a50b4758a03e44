"""The Python interface: the worker's own models, called directly. See docs/python.md."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import wraps
from os import PathLike
from pathlib import Path
from secrets import randbits
from typing import Any, ClassVar, Generic, Literal, ParamSpec, Self, TypeVar, cast

import msgspec
import numpy as np

from viewkeel import limits
from viewkeel.adapters.checkpoints import read_checkpoint, write_checkpoint
from viewkeel.adapters.cpu import thread_limit
from viewkeel.errors import InputError, SettingsError, StateError
from viewkeel.model.base import BatchModel, Model
from viewkeel.model.catalogue import create_model
from viewkeel.model.inputs import as_ids, as_matrix, check_views
from viewkeel.model.outcome import ClusterSummary, Event, Figures, Labelling, Update
from viewkeel.model.spec import Method, ModelSpec, OptionValue
from viewkeel.model.stages.threads import blas_threads_at_most
from viewkeel.model.types import ItemId, Matrix, Mode
from viewkeel.model.views.items import match_items
from viewkeel.model.views.roster import RosterModel
from viewkeel.state.snapshot import Snapshot

ModelType = TypeVar("ModelType", bound=Model)
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _within_cpu_limit(method: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """The process is the caller's, so its threads are limited for the call alone."""

    @wraps(method)
    def limited(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        threads = thread_limit()
        return (blas_threads_at_most(threads)(method) if threads else method)(*args, **kwargs)

    return limited


class _Clusterer(Generic[ModelType]):
    """Attributes that end in an underscore tell of the latest learning step."""

    _mode: ClassVar[Mode]

    def __init__(
        self,
        n_clusters: int | Literal["auto"],
        method: Method = "auto",
        random_state: int | None = 0,
        options: Mapping[str, OptionValue] | None = None,
    ) -> None:
        settings = {
            "clusters": n_clusters,
            "method": method,
            "seed": randbits(31) if random_state is None else random_state,
            "options": options or {},
        }
        try:
            spec = msgspec.convert(msgspec.to_builtins(settings, enc_hook=_plain), ModelSpec)
        except msgspec.ValidationError as error:
            raise SettingsError(
                f"cannot use n_clusters={n_clusters!r}, method={method!r}, "
                f"random_state={random_state!r}, options={options!r}: {error}"
            ) from error
        self._model = cast(ModelType, create_model(self._mode, spec))
        self._rows_seen = 0
        self._latest: Update | None = None

    def __repr__(self) -> str:
        spec = self._model.spec
        options = f", options={spec.options}" if spec.options else ""
        return (
            f"{type(self).__name__}(n_clusters={spec.clusters!r}, method={spec.method!r}, "
            f"random_state={spec.seed}{options})"
        )

    @property
    def n_steps_(self) -> int:
        return self._model.steps

    @property
    def ids_(self) -> list[ItemId]:
        """The item that each of `labels_` belongs to."""
        return list(self._step.ids)

    @property
    def labels_(self) -> np.ndarray:
        return self._step.labelling.labels.copy()

    @property
    def confidence_(self) -> np.ndarray:
        """In [0, 1], for each of `labels_`."""
        return self._step.labelling.confidence.copy()

    @property
    def events_(self) -> list[Event]:
        """Births, merges and other changes in what the label IDs stand for."""
        return self._step.events

    @property
    def view_weights_(self) -> dict[str, float]:
        return dict(self._step.figures.view_weights)

    @property
    def figures_(self) -> Figures:
        """Cluster sizes, alignment quality, changed labels, drift, and the solver's report."""
        return self._step.figures

    @_within_cpu_limit
    def clusters(self) -> list[ClusterSummary]:
        """Each cluster's size, age and most typical item ids."""
        return self._model.summaries()

    def save(self, path: str | PathLike[str]) -> None:
        """Write a checkpoint, which the `viewkeel` command can read too."""
        snapshot = Snapshot.take(Path(path).stem, self._model)
        write_checkpoint(Path(path), snapshot, note=b"%d" % self._rows_seen)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """A model from any checkpoint of this mode. It goes on as the saved one would have."""
        snapshot, note = read_checkpoint(Path(path))
        if snapshot.manifest.mode != cls._mode:
            raise StateError(
                f"{path} holds a model of {snapshot.manifest.mode!r} mode, "
                f"which {cls.__name__} cannot load"
            )
        clusterer = cls.__new__(cls)
        clusterer._model, clusterer._latest = cast(ModelType, snapshot.model()), None
        clusterer._rows_seen = int(note) if note.isdigit() else 0
        return clusterer

    @property
    def _step(self) -> Update:
        if self._latest is None:
            raise AttributeError(
                f"this {type(self).__name__} has taken no step since it was created or loaded"
            )
        return self._latest


class BatchClusterer(_Clusterer[BatchModel]):
    """Labels new items as they come, under IDs that keep their meaning from batch to batch.

    `views` is a dict of 2-D arrays, data frames or sparse matrices with a row for each item; or a
    list of them, which are named view0, view1 and so on; or a single one.
    """

    _mode = "batches"

    @property
    def is_warm(self) -> bool:
        """Whether enough rows have come to fix the IDs. Until then every label is -1."""
        return self._model.is_warm

    @_within_cpu_limit
    def partial_fit_predict(self, views: Any, ids: Any = None) -> np.ndarray:
        """Learn from a batch and label it. Items without `ids` are numbered as they come."""
        matrices, rows = self._checked(views)
        numbers: list[ItemId] = list(range(self._rows_seen, self._rows_seen + rows))
        items = numbers if ids is None else as_ids(ids, rows)
        self._latest = self._model.update(matrices, items)
        self._rows_seen += rows
        return self.labels_

    @_within_cpu_limit
    def predict(self, views: Any) -> np.ndarray:
        """Label a batch and learn nothing."""
        return self._model.predict(self._known(views)).labels

    @_within_cpu_limit
    def explain(self, views: Any) -> Labelling:
        """As `predict`, with each label's confidence and what each view alone would answer."""
        return self._model.predict(self._known(views), by_view=True)

    def _known(self, views: Any) -> dict[str, Matrix]:
        matrices, known = self._checked(views)[0], self._model.view_widths
        if known and matrices.keys().isdisjoint(known):
            raise InputError(f"the model knows the views {[*known]}, and none of {[*matrices]}")
        return matrices

    def _checked(self, views: Any) -> tuple[dict[str, Matrix], int]:
        if not isinstance(views, Mapping):
            listed = views if isinstance(views, list | tuple) else [views]
            views = {f"view{place}": view for place, view in enumerate(listed)}
        given, scan = views.items(), not self._model.scans_values
        matrices = {name: _as_view(name, view, scan) for name, view in given if view is not None}
        return matrices, check_views(matrices, self._model.view_widths)


class ViewClusterer(_Clusterer[RosterModel]):
    """Labels known items anew with each further view of them, under the same IDs as before."""

    _mode = "views"

    @_within_cpu_limit
    def add_view(self, data: Any, name: str | None = None, ids: Any = None) -> np.ndarray:
        """Fold in a view, and label every item seen so far, in the order that `ids_` then lists.

        Where the view has a row for every item, that is the order of its rows. Otherwise it is the
        order in which the items first came, which a view without `ids` must follow too.
        """
        # Not a name that a caller would choose too, for a repeated name replaces its view.
        name = f"unnamed-{self.n_steps_}" if name is None else name
        matrix = _as_view(name, data)
        items = self._items(name, matrix.shape[0], ids)
        self._latest = step = self._model.update(name, matrix, items)
        if len(items) == len(step.ids) and items != step.ids:
            _, places = match_items(step.ids, items)
            found = step.labelling
            step.ids = items
            step.labelling = Labelling(found.labels[places], found.confidence[places])
        return self.labels_

    def labels_of(self, ids: Any) -> np.ndarray:
        """The present labels of these items."""
        labels = dict(zip(self._model.ids, self._model.labels.tolist(), strict=True))
        try:
            return np.array([labels[item] for item in as_ids(ids, len(ids))], np.int64)
        except KeyError as error:
            raise InputError(f"no view has had the id {error}") from None

    def _items(self, name: str, rows: int, ids: Any) -> list[ItemId]:
        limits.require_at_most(limits.VIEW_ROWS, rows, f"rows in view {name!r}")
        if ids is None:
            known = self._model.ids
            if known and rows != len(known):
                raise InputError(
                    f"view {name!r} has {rows:,} rows for {len(known):,} known items; "
                    "pass ids= to say which item each row is",
                    "shape",
                )
            return list(known or range(rows))
        items = as_ids(ids, rows)
        if len(set(items)) < rows:
            repeated = Counter(items).most_common(1)[0][0]
            raise InputError(f"view {name!r} has more than one row for the id {repeated!r}")
        return items


def _plain(setting: object) -> object:
    """numpy's numbers as Python's. Any other object becomes text, to be refused by its type."""
    return setting.item() if isinstance(setting, np.generic) else repr(setting)


def _as_view(name: object, data: Any, scan: bool = True) -> Matrix:
    if not isinstance(name, str) or not name:
        raise InputError(f"a view's name must be a non-empty string, not {name!r}")
    limits.require_at_most(limits.NAME_LENGTH, len(name), "characters in a view's name")
    matrix = as_matrix(name, data, scan=scan)
    if not matrix.shape[0]:
        raise InputError(f"view {name!r} has no rows", "shape")
    return matrix
