"""Today's worker goes on from the topics that each released version left on a broker."""

from collections import Counter

import pytest

from tests.state import state_topics
from tests.state.answers import RELEASES, is_rebuilt, read_json


def numbered_in_order(rows):
    """A stream that had no IDs yet may number the same clusters otherwise."""
    numbers, rows = {-1: -1}, sorted(rows, key=lambda row: str(row[0]))
    return [(item, numbers.setdefault(label, len(numbers))) for item, label in rows]


@pytest.mark.parametrize("keep_offsets", [True, False], ids=["in-place", "mirrored"])
@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_every_stream_goes_on_and_its_waiting_rows_are_labelled_once(
    release, keep_offsets, topics, start_worker
):
    folder = release / "topics"
    answers = read_json(folder / "answers.json")
    state_topics.load(topics, folder, keep_offsets=keep_offsets)
    topics.create("input", state_topics.PARTITIONS)
    state_topics.send_inputs(topics, folder / "later.inputs")

    flags = ("--config", str(folder / "viewkeel.toml"), "--accept-input-change")
    worker = start_worker(*flags, **state_topics.HASTY).wait_ready()
    rows = sum(len(stream["rows"]) for stream in answers["labels"].values())
    worker.wait_for(
        lambda: sum(len(output["ids"]) for output in topics.read("labels")) >= rows, "all labels"
    )
    assert worker.stop() == 0

    assert topics.read("dead-letter") == []
    labelled = state_topics.by_stream(topics.read("labels"))
    assert labelled.keys() == answers["standing"].keys()
    for name, stored in answers["standing"].items():
        stamps, rows = labelled[name]["stamps"], labelled[name]["rows"]
        assert {lineage for lineage, _, _ in stamps} == {stored["lineage"]}
        steps = [step for _, step, learned in stamps if learned]
        assert steps == list(range(stored["step"] + 1, stored["step"] + 1 + len(steps)))
        expected = answers["labels"][name]["rows"]
        if is_rebuilt(release, stored["method"]) and not stored["clusters"]:
            rows, expected = numbered_in_order(rows), numbered_in_order(expected)
        assert Counter(map(tuple, rows)) == Counter(map(tuple, expected))
        given = Counter(item for item, _ in rows)
        assert {given[item] for ids in stored["waiting_ids"] for item in ids} == {1}
