"""`make live`: a broker, a worker and a producer on this machine, with labels scrolling past."""

import subprocess
import sys
from contextlib import ExitStack, suppress

from deploy.kafka.broker import Broker
from deploy.processes import LOOPBACK, Process, free_port, until_interrupted

DIGITS = 10
ROWS_A_SECOND = 100


def main() -> None:
    print("Starting Kafka.", flush=True)
    with Broker() as broker, ExitStack() as stack:

        def viewkeel(command: str, *flags: object) -> list[str]:
            words = [command, "--bootstrap-servers", broker.bootstrap_servers, *flags]
            return [sys.executable, "-m", "viewkeel", *map(str, words)]

        port, state = free_port(), broker.folder / "state"
        run = viewkeel("run", "--clusters", DIGITS, "--state-dir", state, "--metrics-port", port)
        worker = Process(run, broker.folder / "worker.log")
        producer = Process(viewkeel("demo", "--rate", ROWS_A_SECOND), broker.folder / "demo.log")
        for process in (worker, producer):
            process.start()
            stack.callback(process.kill)
        print(
            f"Kafka is on {broker.bootstrap_servers}, metrics on http://{LOOPBACK}:{port}/metrics.\n"
            "Each id starts with the digit that was written. Labels follow a short warm-up; "
            "Ctrl-C stops everything.",
            flush=True,
        )
        tail = stack.enter_context(subprocess.Popen(viewkeel("tail")))
        stack.callback(tail.kill)
        while tail.poll() is None:
            for process in (broker, worker, producer):
                if not process.running:
                    sys.exit(f"{process.log_path.stem} stopped:\n{process.log_tail()}")
            with suppress(subprocess.TimeoutExpired):
                tail.wait(timeout=1)


if __name__ == "__main__":
    with until_interrupted():
        main()
