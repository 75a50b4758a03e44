import pytest

from tests.support.items import batches
from tests.support.secured.checks import last_words

OTHERS = [pytest.param(kind, marks=pytest.mark.slow) for kind in ("state", "commits", "claims")]


@pytest.mark.parametrize("kind", ["labels", *OTHERS])
def test_without_write_the_worker_stops_and_names_the_topic(follow_recipe, user, run, topics, kind):
    follow_recipe(partitions=1)
    topics.send("s", *batches(range(200)))
    # Write implies Describe. Without both, the start itself would fail.
    hindered = user("Learning worker", without=(topics.name(kind), "WRITE"), seeing_all=True)
    cause = last_words(run(*hindered.flags))
    assert topics.name(kind) in cause
    assert "authoriz" in cause.lower()
    assert topics.read("labels") == []
