"""The HTTP endpoints: /metrics, /healthz and /readyz."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from socketserver import ThreadingTCPServer
from urllib.parse import urlsplit

import structlog
from prometheus_client import MetricsHandler, disable_created_metrics

from viewkeel.adapters.monitoring.observer import PrometheusObserver
from viewkeel.errors import SettingsError
from viewkeel.pipeline.observer import Observer

SHUTDOWN_POLL_SECONDS = 0.05

log = structlog.get_logger()


class MonitoringServer(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, host: str, port: int, observer: PrometheusObserver) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.observer = observer
        super().__init__((host, port), Endpoints)

    def handle_error(self, request: object, client_address: object) -> None:
        log.warning("a monitoring request failed", exc_info=True)


class Endpoints(MetricsHandler):
    server: MonitoringServer
    timeout = 10

    def do_GET(self) -> None:
        observer = self.server.observer
        match urlsplit(self.path).path:
            case "/metrics":
                self.registry = observer.metrics.registry
                super().do_GET()
            case "/healthz":
                self._answer_probe(observer.health.why_not_live())
            case "/readyz":
                self._answer_probe(observer.health.why_not_ready())
            case _:
                self.send_error(HTTPStatus.NOT_FOUND, explain="Try /metrics, /healthz or /readyz")

    def _answer_probe(self, causes: list[str]) -> None:
        self.send_response(HTTPStatus.SERVICE_UNAVAILABLE if causes else HTTPStatus.OK)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.end_headers()
        self.wfile.write("".join(f"{line}\n" for line in causes or ["ok"]).encode())


@contextmanager
def serve_monitoring(host: str, port: int | None) -> Iterator[Observer]:
    """Serve what is reported to the observer, if there is a port. Port 0 takes any free one."""
    if port is None:
        yield Observer()
        return
    disable_created_metrics()  # type: ignore[no-untyped-call]
    observer = PrometheusObserver()
    try:
        server = MonitoringServer(host, port, observer)
    except OSError as error:
        raise SettingsError(
            f"cannot serve metrics on {host}:{port}: {error.strerror}; "
            "set another --metrics-port or --metrics-host"
        ) from error
    with server:
        threading.Thread(
            target=server.serve_forever, args=[SHUTDOWN_POLL_SECONDS], name="http", daemon=True
        ).start()
        log.info("serving metrics", host=host, port=server.server_address[1])
        try:
            yield observer
        finally:
            server.shutdown()
