from tests.support.items import slices
from viewkeel.pipeline.commits.pace import Pace


def test_commits_are_cut_by_size_as_well_as_by_time(partition):
    pieces = slices("a", range(5000), rows=100, width=1000)[:-1]
    for piece in pieces:
        partition.append("s", piece)
        partition.wait(0, caught_up=False)
    # After the two of a takeover, at 4 MiB of slices and then at twice that.
    assert partition.journal.commits == [0, 1, 12, 33]


def test_commits_shrink_until_a_slow_broker_takes_them_and_grow_again():
    pace, bytes_a_second = Pace(), 50_000
    pace.failed(pace.timeout)
    assert pace.commit_bytes / bytes_a_second < pace.timeout == Pace().timeout
    for _ in range(5):
        pace.committed(pace.commit_bytes, pace.commit_bytes / bytes_a_second)
    assert 1 < pace.commit_bytes / bytes_a_second < 4
    for _ in range(20):
        pace.committed(pace.commit_bytes, 0.1)
    assert pace.commit_bytes > Pace().commit_bytes


def test_a_commit_that_cannot_be_cut_gets_ever_more_time():
    pace = Pace()
    for _ in range(9):
        pace.failed(pace.timeout)
    assert pace.timeout == 900
