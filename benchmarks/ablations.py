"""What the papers' mechanisms are worth: each method, with each of its switches turned off."""

import msgspec
import numpy as np

from benchmarks.harness import Bench, batch_accuracy, print_table, view_accuracy
from benchmarks.harness.data import BATCH_SETS, VIEW_ROWS, VIEW_SETS
from viewkeel import BatchClusterer, ViewClusterer
from viewkeel.model.catalogue import MODELS

PAPERS = {
    ("batches", "rtsc"): (BatchClusterer, batch_accuracy, BATCH_SETS),
    ("views", "emimc"): (ViewClusterer, view_accuracy, VIEW_SETS),
}
# The rows of the EMIMC paper's Table 4 that take more than one switch.
COMBINED = {"emimc": [("association", "forgetting"), ("association", "consolidation")]}
# The papers have a section of their own.
NOT_ABLATIONS = ("along_samples",)


def run(bench: Bench) -> None:
    for (mode, method), (clusterer, score, names) in PAPERS.items():
        variants = _variants(MODELS[mode, method].Options) | {
            "no " + " or ".join(switches): dict.fromkeys(switches, False)
            for switches in COMBINED.get(method, [])
        }
        scores = {}
        for data in bench.sets(names):
            shuffled = data.shuffled(0, VIEW_ROWS)
            scores[data.name] = [
                score(clusterer(data.classes, method, 0, options), shuffled)
                for options in variants.values()
            ]
        _print(f"{method}, in {mode} mode", list(variants), scores)


def _variants(options: type[msgspec.Struct]) -> dict[str, dict[str, bool]]:
    return {"default": {}} | {
        f"{'no' if field.default else 'with'} {field.name}": {field.name: not field.default}
        for field in msgspec.structs.fields(options)
        if field.type is bool and field.name not in NOT_ABLATIONS
    }


def _print(title: str, variants: list[str], scores: dict[str, list[float]]) -> None:
    sets, table = list(scores), np.array(list(scores.values())).T
    rows = []
    for variant, accuracies in zip(variants, table, strict=True):
        changes = accuracies - table[0]
        most = abs(changes).argmax()
        largest = f"{changes[most]:+.1f} on {sets[most]}" if changes.any() else None
        rows.append([variant, accuracies.mean(), f"{changes.mean():+.1f}", largest])
    print_table(title, ["Variant", "Mean accuracy, %", "Change", "Largest change"], rows)
