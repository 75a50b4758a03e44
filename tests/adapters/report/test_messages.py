import json

import msgspec

from viewkeel.adapters.replay.recording import Recorded
from viewkeel.adapters.report.messages import as_json
from viewkeel.wire.outputs import StreamEvent


def test_an_events_examples_are_shown_whole_and_cannot_move_the_cursor():
    ids = ["\x1b[2J", "\x9b2J\x7f", "\u202eé", 7]
    event = StreamEvent(stream="s", lineage="", step=1, kind="birth", size=12, examples=ids)
    line = as_json(Recorded(b"s", msgspec.msgpack.encode(event), None, 0.0))
    assert line.isprintable()
    assert (json.loads(line)["size"], json.loads(line)["examples"]) == (12, ids)
