"""SASL/OAUTHBEARER tokens from the function that `token_provider` names."""

import functools
import logging
import pkgutil
import threading
import time
import traceback
from importlib import metadata
from typing import Any

from viewkeel.config import Settings
from viewkeel.errors import BrokerError, SettingsError

# From this version on, a client asks for tokens on a thread of its own, polled or not.
_OLDEST_CLIENT = (2, 13)
_LONGEST_LIFE_SECONDS = 100 * 365 * 86_400
_MECHANISM = "OAUTHBEARER"

_log = logging.getLogger("viewkeel")


class NoTokenError(BrokerError):
    """The provider failed, and no earlier token is still good."""


def token_login(settings: Settings) -> dict[str, Any]:
    """A client's settings for logging in with tokens, if it is to."""
    if not settings.token_provider:
        return {}
    login = {"security.protocol": "SASL_SSL", "sasl.mechanism": _MECHANISM}
    given = login | settings.kafka
    mechanism = given.get("sasl.mechanisms", given["sasl.mechanism"])
    if mechanism != _MECHANISM or not str(given["security.protocol"]).upper().startswith("SASL"):
        raise SettingsError(
            f"token_provider needs sasl.mechanism={_MECHANISM}, and a security.protocol with SASL"
        )
    tokens = _shared_tokens(settings.token_provider)
    # The client would hide the cause of a failure, and wait ten seconds.
    tokens.current()
    return login | {"oauth_cb": lambda _config: tokens.current()}


class Tokens:
    """One token serves all of a process's clients, so the provider is seldom asked."""

    def __init__(self, provider: str) -> None:
        if tuple(map(int, metadata.version("confluent-kafka").split(".")[:2])) < _OLDEST_CLIENT:
            raise SettingsError("token_provider needs confluent-kafka 2.13 or later")
        self._name = f"token_provider {provider}"
        try:
            self._provide = pkgutil.resolve_name(provider)
        except (ImportError, AttributeError) as error:
            raise SettingsError(f"cannot load {self._name}: {error}") from None
        except Exception as error:
            raise SettingsError(f"cannot load {self._name}: {_origin(error)}") from None
        self._token, self._expiry, self._renew_at = "", 0.0, 0.0
        self._lock = threading.Lock()

    def current(self) -> tuple[str, float]:
        """The token, and when to come back for the next: half-way through what it has left.

        Given the true expiry, a client would leave little time for a provider that fails.
        """
        with self._lock:
            if time.time() >= self._renew_at:
                try:
                    self._token, self._expiry = self._fetch()
                except NoTokenError as error:
                    if self._token:
                        _log.warning(str(error))
                    if time.time() >= self._expiry:
                        raise
                self._renew_at = (time.time() + self._expiry) / 2
            return self._token, max(self._renew_at, time.time() + 1)

    def _fetch(self) -> tuple[str, float]:
        try:
            answer = self._provide()
        except Exception as error:
            raise NoTokenError(f"{self._name} failed: {_origin(error)}") from None
        match answer:
            case (str(token), int(expiry) | float(expiry)) if token:
                if 0 < expiry - time.time() < _LONGEST_LIFE_SECONDS:
                    return token, expiry
        raise NoTokenError(
            f"{self._name} must return a token, and the time to come at which it expires, "
            "in seconds since 1970"
        )


_shared_tokens = functools.cache(Tokens)


def _origin(error: Exception) -> str:
    """Not its message, which may quote a secret."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {frame.filename}, line {frame.lineno}"
