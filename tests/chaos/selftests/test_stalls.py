from tests.chaos.stalls import Wait, Waits, stalls

ACTIONS = [(5, "freeze"), (9.5, "kill coordinator"), (30, "restore broker"), (90, "add")]


def run(labelled_at, seconds=60, flows=("a",)):
    """A tick a second in each flow, labelled at `labelled_at(tick)`, or never if that is None."""
    waits = Waits()
    for flow in flows:
        for tick in range(seconds):
            waits.sent(flow, tick, tick)
        for tick in range(seconds):
            if (now := labelled_at(tick)) is not None:
                waits.labelled(flow, tick, now)
    return waits.longest(seconds)


def test_prompt_labels_are_no_stall():
    assert run(lambda tick: tick + 0.25) == [Wait(0.25, "a", 59)]


def test_a_stall_is_reported_once_with_the_faults_around_it():
    waits = run(lambda tick: max(tick, 36) if tick >= 10 else tick, flows="ab")
    assert stalls(waits, ACTIONS) == [
        "a stall of 26.0 s in b, after kill coordinator and through restore broker"
    ]


def test_a_wait_of_just_the_limit_passes():
    waits = run(lambda tick: max(tick, 35) if tick >= 10 else tick)
    assert waits[0].seconds == 25
    assert stalls(waits, ACTIONS) == []


def test_labels_that_keep_coming_but_fall_behind_are_a_stall():
    assert stalls(run(lambda tick: 1.5 * tick), ACTIONS)


def test_labels_that_never_come_are_a_stall():
    assert run(lambda tick: tick if tick < 20 else None)[0] == Wait(40, "a", 20)


def test_one_step_for_many_ticks_counts_from_the_oldest():
    assert run(lambda tick: 30 if tick == 29 else None, seconds=30) == [Wait(30, "a", 0)]


def test_one_flows_labels_do_not_cover_for_another():
    waits = Waits()
    waits.sent("a", 0, 0)
    waits.sent("b", 0, 0)
    waits.labelled("a", 0, 1)
    assert waits.open(30) == [Wait(30, "b", 0)]
