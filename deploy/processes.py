"""Local servers that never outlive the program that started them."""

import os
import random
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LOOPBACK = "127.0.0.1"
# Below the range of outgoing connections, one of which could take a restarting server's port.
PORTS = range(20_000, 32_000)
LOG_TAIL_LINES = 60
# However the parent ends, the pipe on stdin closes, and the watcher kills its own process group.
TETHER = 'exec 3<&0; (read _ <&3; kill -s KILL 0) & exec "$@" </dev/null'


def free_port() -> int:
    while True:
        port = random.SystemRandom().choice(PORTS)
        with socket.socket() as probe:
            try:
                probe.bind((LOOPBACK, port))
            except OSError:
                continue
        return port


def free_ports(count: int) -> list[int]:
    ports: set[int] = set()
    while len(ports) < count:
        ports.add(free_port())
    return list(ports)


def wait_until[T](
    condition: Callable[[], T | None], what: str, timeout: float = 60, pause: float = 0.05
) -> T:
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(pause)
    return value


@contextmanager
def until_interrupted() -> Iterator[None]:
    """Ctrl-C, SIGTERM and a closed terminal all end the block quietly, with its clean-up done."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield


class Process:
    """A command that can be started many times, with all its output appended to `log_path`."""

    _child: subprocess.Popen[bytes] | None = None

    def __init__(
        self, command: Sequence[object], log_path: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.command = [str(word) for word in command]
        self.log_path = log_path
        self.env = dict(env or {})

    def start(self) -> None:
        if self.running:
            raise RuntimeError(f"{self.command[0]} is already running")
        self.kill()
        with self.log_path.open("ab") as log:
            self._child = subprocess.Popen(
                ["sh", "-c", TETHER, "sh", *self.command],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=os.environ | self.env,
                start_new_session=True,
            )

    @property
    def child(self) -> subprocess.Popen[bytes]:
        if self._child is None:
            raise RuntimeError(f"{self.command[0]} has not been started")
        return self._child

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    def wait(self, timeout: float | None = 60) -> int:
        """Wait for the process to end, and return its exit code."""
        code = self.child.wait(timeout)
        self.child.__exit__(None, None, None)
        return code

    def stop(self, timeout: float = 60) -> int:
        """Send SIGTERM, and return the exit code."""
        self.child.terminate()
        return self.wait(timeout)

    def kill(self) -> None:
        if self._child is not None:
            self._child.kill()
            self.wait()

    def freeze(self) -> None:
        self.child.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.child.send_signal(signal.SIGCONT)

    def resident_bytes(self) -> int:
        """0 for a process that has ended. It needs Linux."""
        try:
            pages = Path(f"/proc/{self.child.pid}/statm").read_text().split()[1]
        except FileNotFoundError, ProcessLookupError:
            return 0
        return int(pages) * os.sysconf("SC_PAGE_SIZE")

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def log_tail(self) -> str:
        return "\n".join(self.log().splitlines()[-LOG_TAIL_LINES:])

    def wait_for[T](self, condition: Callable[[], T | None], what: str, timeout: float = 60) -> T:
        """As `wait_until`, but it fails at once, and shows the log, if the process ends."""

        def check() -> T | None:
            running = self.running
            value = condition()
            if not value and not running:
                raise RuntimeError(f"the process ended before {what}:\n{self.log_tail()}")
            return value

        return wait_until(check, what, timeout)
