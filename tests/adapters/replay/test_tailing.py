from unittest.mock import Mock

from viewkeel.adapters.replay import tailing
from viewkeel.config import Settings


def test_a_message_is_followed_though_the_client_cannot_hand_over_its_headers(monkeypatch):
    # The Python client cannot write a header whose name is not UTF-8, so the message is a mock.
    message = Mock()
    message.error.return_value, message.timestamp.return_value = None, (1, 0)
    message.value.return_value, message.headers.side_effect = b"value", SystemError
    monkeypatch.setattr(tailing.clients, "consumer", lambda *_: Mock(poll=lambda _: message))
    monkeypatch.setattr(tailing, "_partition_count", lambda *_, wait: 1)
    found = next(tailing.follow(Settings(), "input", None, new=False, until_end=False))
    assert (found.value, found.headers) == (b"value", None)
