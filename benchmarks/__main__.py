"""Runs the sections, and prints their tables as Markdown."""

import os
import platform
import time
import traceback
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import click

from benchmarks.harness import Bench

SECTIONS = (
    "accuracy",
    "streams",
    "speed",
    "papers",
    "robustness",
    "ablations",
    "scenarios",
    "scaling",
    "wide",
    "kafka",
)


@click.command()
@click.option("--data", type=Path, default="data", help="A folder of labelled .npz sets.")
@click.option("--only", default="", help=f"Some of: {','.join(SECTIONS)}.")
@click.option("--quick", is_flag=True, help="Tiny sizes, to see that everything runs.")
def main(data: Path, only: str, quick: bool) -> None:
    chosen = only.split(",") if only else SECTIONS
    if unknown := set(chosen) - set(SECTIONS):
        raise click.UsageError(f"no section {unknown.pop()!r}; there are {', '.join(SECTIONS)}")
    bench = Bench(data, quick)
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scikit-learn"))
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()},")
    print(f"{libraries}. Absent from {data}, and skipped: {', '.join(bench.absent) or 'none'}.")
    failed = [section for section in chosen if not run_section(section, bench)]
    if failed:
        raise click.ClickException(f"these sections failed: {', '.join(failed)}")


def run_section(section: str, bench: Bench) -> bool:
    """A failure is shown, and does not cost the results of the sections that follow."""
    print(f"\n## {section.capitalize()}", flush=True)
    started = time.perf_counter()
    try:
        import_module(f"benchmarks.{section}").run(bench)
    except Exception:
        traceback.print_exc()
        return False
    click.echo(f"({section} took {time.perf_counter() - started:.0f} s)", err=True)
    return True


if __name__ == "__main__":
    main()
