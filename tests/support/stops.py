"""The check that a worker has ended by itself, and said why."""


def assert_stops(worker, cause):
    assert worker.wait() == 1
    assert worker.log().splitlines()[-1].startswith("Error: ")
    assert cause in worker.log().splitlines()[-1]
