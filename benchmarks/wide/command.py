"""Each shape and each file format through `viewkeel replay`, and the command's start-up."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from scipy.io import savemat

from benchmarks.harness import (
    Bench,
    LabelledSet,
    Target,
    print_table,
    print_targets,
    side_by_side,
    stopwatch,
)
from benchmarks.harness.measure import MB
from benchmarks.wide.shapes import Shape, shapes

MODES = ("batches", "views")
FORMATS = (".npz", ".npy", ".mat", ".parquet", ".csv", ".jsonl")


def run(bench: Bench, folder: Path) -> None:
    rows = []
    for name, shape in shapes(bench).items():
        paths = _write(shape.make(), folder, ".mat" if shape.is_sparse else ".npz")
        rows.append([name, *(_replay(paths, shape, mode) for mode in MODES)])
    print_table("`viewkeel replay`: seconds, start-up included", ["Shape", *MODES], rows)

    usual, rows = shapes(bench)["usual"], []
    for suffix in FORMATS:
        paths = _write(usual.make(), folder, suffix)
        size = sum(path.stat().st_size for path in paths) / MB
        rows.append([suffix, size, _replay(paths, usual, "batches")])
    print_table("The usual shape in each file format", ["Format", "MB", "Seconds"], rows)

    seconds = side_by_side({"help": partial(_viewkeel, "--help")}, bench.repeats)["help"]
    print_targets([Target("`viewkeel --help`", seconds, at_most=0.3, unit=" s")])


def _replay(paths: list[Path], shape: Shape, mode: str) -> float:
    flags = ["--mode", mode, "--clusters", shape.clusters, "--batch-size", shape.batch_rows]
    return _viewkeel("replay", *paths, *flags, "--json")


def _viewkeel(*arguments: object) -> float:
    command = [sys.executable, "-m", "viewkeel", *map(str, arguments)]
    try:
        return stopwatch(partial(subprocess.run, command, check=True, capture_output=True))
    except subprocess.CalledProcessError as error:
        error.add_note(error.stderr.decode())
        raise


def _write(data: LabelledSet, folder: Path, suffix: str) -> list[Path]:
    path, views = folder / f"items{suffix}", dict(zip("abcdefghijkl", data.views, strict=False))
    match suffix:
        case ".npz":
            np.savez(path, **views)
        case ".mat":
            savemat(path, views)
        case ".npy":
            for name, view in views.items():
                np.save(path.with_stem(name), view)
            return [path.with_stem(name) for name in views]
        case ".jsonl":
            items = zip(*(view.astype(float).round(6).tolist() for view in data.views), strict=True)
            with path.open("w") as file:
                file.writelines(json.dumps(dict(zip(views, i, strict=True))) + "\n" for i in items)
        case _:
            table = pa.table(
                {f"{name}_{c}": x for name, view in views.items() for c, x in enumerate(view.T)}
            )
            (pa.csv.write_csv if suffix == ".csv" else pa.parquet.write_table)(table, path)
    return [path]
