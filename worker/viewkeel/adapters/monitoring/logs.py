"""One JSON object a line on stderr, from structlog and from the standard library alike."""

import logging
import re

import structlog
from structlog.stdlib import ProcessorFormatter

QUIET_SECONDS = 10


class ClientRepeats(logging.Filter):
    """Thins out librdkafka's lines: while a broker is down, each client writes twenty a second."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: set[str] = set()
        self._since = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name != "librdkafka" or record.levelno == logging.DEBUG:
            return True
        if abs(record.created - self._since) > QUIET_SECONDS:
            self._seen, self._since = set(), record.created
        gist = re.sub(r"#\w+-\d+|\d+ms", "", record.getMessage())
        is_new = gist not in self._seen
        self._seen.add(gist)
        return is_new


def configure_logging(level: str) -> None:
    structlog.configure(
        processors=[structlog.stdlib.filter_by_level, ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
    formatter = ProcessorFormatter(
        processors=[
            structlog.stdlib.add_log_level,
            structlog.stdlib.add_logger_name,
            structlog.processors.TimeStamper(fmt="iso", utc=True),
            # As text: structured tracebacks carry local variables, and those may hold secrets.
            structlog.processors.format_exc_info,
            ProcessorFormatter.remove_processors_meta,
            structlog.processors.JSONRenderer(),
        ]
    )
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    handler.addFilter(ClientRepeats())
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)
