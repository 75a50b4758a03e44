"""Functions for `token_provider`."""

import base64
import json
import time

from tests.support.secured.broker import USER

LIFE_SECONDS = 6
SECRET = "a-secret-of-the-provider"


def _part(fields):
    return base64.urlsafe_b64encode(json.dumps(fields).encode()).decode().rstrip("=")


# How every token starts.
HEADER = _part({"alg": "none"})


def short_lived():
    expiry = time.time() + LIFE_SECONDS
    return f"{HEADER}.{_part({'sub': USER, 'exp': expiry})}.", expiry


def failing():
    raise PermissionError(SECRET)


def in_milliseconds():
    return SECRET, 1000 * (time.time() + 60)


def expired():
    return SECRET, time.time() - 1


def without_expiry():
    return SECRET
