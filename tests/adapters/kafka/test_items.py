"""One stream takes views, batches and queries, on a real broker."""

import json

import numpy as np

from tests.support.items import WIDTHS, assert_one_history, batches, slices, truth
from viewkeel.scoring import accuracy


def test_a_views_stream_takes_batches_over_a_crash_and_new_settings(run, topics, model_command):
    def wait_for(item):
        topics.reader("labels").until(lambda outputs: any(item in o["ids"] for o in outputs))

    topics.create("input", 1)
    topics.create("queries", 1)
    worker = run(name="learner", join_wait=600)
    for name, width in WIDTHS.items():
        topics.send("s", *slices(name, range(200), width=width))
    topics.send("s", *batches(range(200, 220), widths={"text": 6}), *batches(range(220, 250)))
    wait_for(249)
    worker.kill()

    run("--view-weight", "text=1", name="learner", join_wait=600, granularity="coarse")
    topics.send("s", *batches(range(200, 220), widths={"image": 4}))
    wait_for(219)
    run("--read-only")
    topics.send("s", *batches(range(250, 300)), kind="queries")
    wait_for(299)

    *learned, answer = outputs = topics.read("labels")
    assert_one_history(learned)
    assert [output["all_items"] for output in learned] == [True, True, False, False]
    assert [metrics["rows"] for metrics in topics.read("metrics")] == [200, 200, 30, 20]
    assert (answer["learned"], answer["step"]) == (False, 4)
    latest = {i: n for o in outputs for i, n in zip(o["ids"], o["labels"], strict=True)}
    assert sorted(latest) == list(range(300))
    assert accuracy(truth(latest), np.array(list(latest.values()))) > 0.95
    assert not topics.read("dead-letter")
    spec = json.loads(model_command("list"))["spec"]
    assert (spec["granularity"], spec["view_weights"]) == ("coarse", {"text": 1})
