"""Which fields are ids, ground truth and views, and which are left out."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase

from viewkeel.adapters.files.layout import NONE, Layout
from viewkeel.adapters.files.source import Field, Roles, Source

# In order of preference, as `plain` spells them. pandas and R leave their index unnamed.
ID_NAMES = ("ids", "id", "itemid", "itemids", "uuid", "guid", "key")
INDEX_NAMES = ("index", "idx", "indexlevel0", "unnamed0", "", "row", "item", "sample")
TRUTH_NAMES = (
    *("labels", "label", "truth", "groundtruth", "gt", "gnd", "truelabel", "truelabels", "ytrue"),
    *("class", "classid", "classlabel", "target", "targets", "y", "category"),
)
LABEL_LIKE = re.compile(r"(.*[\W_])?(label|class|cluster|category|target|truth)s?([\W_]?id)?", re.I)
ID_LIKE = re.compile(r"(?i:(.*[\W_])?(id|key|index|no|nr|timestamp|time|date))|.*[a-z]I[dD]")
# Matched against the reversed name, which takes linear time.
NUMBER_AT_END = re.compile(r"\W*\d+[\W_]*")
FIRST_WORD = re.compile(r"[\W_]")
# Columns are split into views by prefix only where this many have one for each that has none.
PREFIXED_RATIO = 3
UNGROUPED_VIEW = "other"


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def matches(name: str, patterns: Sequence[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


def pick_ids_and_truth(source: Source, layout: Layout) -> tuple[Roles, list[Field]]:
    """The first roles, and the fields that are still free to be views."""
    fields = [field for field in source.fields if not matches(field.name, layout.ignore)]
    claimed = layout.claimed()
    scalars = [
        field
        for field in fields
        if field.kind not in ("matrix", "other") and not matches(field.name, claimed)
    ]
    names = {field.name for field in fields} - {NONE}
    ids = layout.ids or _guess_ids(scalars, source.is_table)
    truth = layout.truth or _guess_truth([field for field in scalars if field.name != ids])
    roles = Roles(ids if ids in names else None, truth if truth in names else None)
    return roles, [field for field in fields if field.name not in (roles.ids, roles.truth)]


def pick_views(
    source: Source, roles: Roles, free: list[Field], layout: Layout, *, by_prefix: bool
) -> None:
    """Give each free field to a view, or a reason to be left out."""
    if layout.views:
        for view, patterns in layout.view_patterns().items():
            roles.views.update(_chosen(view, [f for f in free if matches(f.name, patterns)]))
        return
    columns = []
    for field in free:
        if reason := unfit(field, source.is_table):
            roles.left_out[field.name] = reason
        elif field.kind == "matrix" or not source.is_table:
            roles.views[field.name] = [field.name]
        else:
            columns.append(field)
    _group_columns(columns, roles, source.path.stem, by_prefix)


def unfit(field: Field, in_table: bool) -> str | None:
    """Why a field is not clustered unless the user asks for it."""
    if field.kind in ("text", "other"):
        return "text" if field.kind == "text" else "not a table of numbers"
    name = plain(field.name)
    if field.kind == "matrix":
        return "named like ids or labels" if name in ("ids", "labels", "label") else None
    if (name != "y" and name in TRUTH_NAMES) or LABEL_LIKE.fullmatch(field.name):
        return "named like labels"
    if name in ID_NAMES + INDEX_NAMES or (in_table and ID_LIKE.fullmatch(field.name)):
        return "named like ids" if field.kind != "empty" else "empty"
    return None


def _guess_ids(fields: list[Field], in_table: bool) -> str | None:
    distinct = [field for field in fields if field.distinct and in_table]
    candidates = [
        *_named(fields, ID_NAMES),
        *(f for f in distinct if ID_LIKE.fullmatch(f.name) and not LABEL_LIKE.fullmatch(f.name)),
        *_named(distinct, INDEX_NAMES),
        # A first column of distinct names or rising whole numbers, whatever it is called.
        *(f for f in distinct if f is fields[0] and (f.kind == "text" or _counts_rows(f))),
    ]
    return next((field.name for field in candidates), None)


def _counts_rows(field: Field) -> bool:
    return field.rising and not _before_number(field.name)


def _before_number(name: str) -> str | None:
    """`image` for `image_12`; None for a name that does not end in a number."""
    number = NUMBER_AT_END.match(name[::-1])
    return name[: -number.end()] if number else None


def _guess_truth(fields: list[Field]) -> str | None:
    # Beside a column x, y is a coordinate.
    has_x = any(plain(field.name) == "x" for field in fields)
    classes = [
        field
        for field in fields
        if field.kind != "fractional" and not (has_x and plain(field.name) == "y")
    ]
    candidates = _named(classes, TRUTH_NAMES)
    return next((field.name for field in candidates), None)


def _named(fields: list[Field], names: Sequence[str]) -> list[Field]:
    found = [field for field in fields if plain(field.name) in names]
    return sorted(found, key=lambda field: names.index(plain(field.name)))


def _chosen(view: str, fields: list[Field]) -> dict[str, list[str]]:
    """Single columns are gathered into one view; each matrix is a view of its own."""
    if len(fields) == 1:
        return {view: [fields[0].name]}
    views = {field.name: [field.name] for field in fields if field.kind == "matrix"}
    columns = [field.name for field in fields if field.kind != "matrix"]
    return views | ({view: columns} if columns else {})


def _group_columns(columns: list[Field], roles: Roles, stem: str, by_prefix: bool) -> None:
    prefixes = defaultdict(list)
    for column in columns:
        prefix = _before_number(column.name)
        prefixes[FIRST_WORD.split(column.name)[0] if prefix is None else prefix].append(column.name)
    groups = {prefix: names for prefix, names in prefixes.items() if prefix and len(names) > 1}
    grouped = {name for names in groups.values() for name in names}
    loose = [column for column in columns if column.name not in grouped]
    kinds = Counter(column.kind for column in loose)
    by_groups = len(grouped) >= max(1, kinds["whole"], PREFIXED_RATIO * kinds["fractional"])
    roles.left_out |= _suspects(loose, beside_views=by_groups or bool(roles.views))
    if by_groups and by_prefix:
        roles.views |= groups
        columns = loose
    if kept := [column.name for column in columns if column.name not in roles.left_out]:
        roles.views[UNGROUPED_VIEW if roles.views else stem] = kept


def _suspects(loose: list[Field], beside_views: bool) -> dict[str, str]:
    """Columns that no name gives away, but that stand apart as ids and labels do."""
    whole = [column for column in loose if column.kind == "whole"]
    filled = [column for column in loose if column.kind != "empty"]
    at_the_ends = len(filled) > 2 * len(whole) and all(
        column in (filled[0], filled[-1]) for column in whole
    )
    suspects = {column.name: "empty" for column in loose if column.kind == "empty"}
    if beside_views or at_the_ends:
        suspects |= {column.name: "whole numbers, perhaps ids or labels" for column in whole}
    return suspects
