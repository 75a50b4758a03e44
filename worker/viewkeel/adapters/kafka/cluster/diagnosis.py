"""Why no connection comes about. librdkafka tells that to its log alone, and only as symptoms."""

import logging
import re
from typing import NamedTuple

from confluent_kafka import KafkaError

from viewkeel.config import Settings


class Cause(NamedTuple):
    text: str
    # A broker that is still starting, or a proxy before it, shows the uncertain symptoms too.
    is_certain: bool


# Each pattern is matched against the client's security.protocol, a space, and a line of its log.
_SYMPTOMS = {
    r"certificate verify failed": Cause(
        "the broker's certificate is not trusted, or is not for this host name; "
        "set ssl.ca.location to the certificate of the authority that signed it",
        is_certain=True,
    ),
    r"alert (bad certificate|certificate (required|unknown|expired)|unknown ca)": Cause(
        "the broker wants a client certificate that it trusts; "
        "set ssl.certificate.location and ssl.key.location",
        is_certain=True,
    ),
    r"not valid in current SASL state": Cause(
        "the port takes no SASL login; set security.protocol to PLAINTEXT or SSL",
        is_certain=True,
    ),
    r"^(plaintext|ssl) .*Disconnected.* in state UP": Cause(
        "the broker hangs up at the first request, as one does that wants a SASL login; "
        "set security.protocol to SASL_SSL or SASL_PLAINTEXT, and sasl.mechanism",
        is_certain=False,
    ),
    r"^\w*plaintext .*(Disconnected|Invalid response size).* in state APIVERSION_QUERY": Cause(
        "the port hangs up on plaintext, as one does that wants TLS; "
        "set security.protocol to SSL or SASL_SSL",
        is_certain=False,
    ),
    r"SSL handshake failed.*(Disconnected|wrong version number)": Cause(
        "the port hangs up on TLS, as a plaintext one does; "
        "set security.protocol to PLAINTEXT or SASL_PLAINTEXT, or use the port for TLS",
        is_certain=False,
    ),
}


class Diagnosis(logging.Logger):
    """Stands in for a client's logger and error callback, and keeps one sign of each kind."""

    def __init__(self, settings: Settings) -> None:
        super().__init__("diagnosis")
        self._protocol = str(settings.kafka.get("security.protocol", "")).lower() or (
            "sasl_ssl" if settings.token_provider else "plaintext"
        )
        self._seen: set[str] = set()
        self._errors: dict[int, KafkaError] = {}

    def handle(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.DEBUG:
            logging.getLogger("librdkafka").debug(record.getMessage())
        else:
            line = f"{self._protocol} {record.getMessage()}"
            self._seen.update(pattern for pattern in _SYMPTOMS if re.search(pattern, line))

    def note(self, error: KafkaError) -> None:
        self._errors[error.code()] = error

    def forget(self) -> None:
        self._seen.clear()
        self._errors.clear()

    def cause(self, last: KafkaError) -> Cause:
        causes = [cause for pattern, cause in _SYMPTOMS.items() if pattern in self._seen]
        if refusal := self._errors.get(KafkaError._AUTHENTICATION):
            causes.append(Cause(refusal.str(), is_certain=True))
        causes.append(Cause(next(iter(self._errors.values()), last).str(), is_certain=False))
        return max(causes, key=lambda cause: cause.is_certain)
