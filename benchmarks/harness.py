"""Timing helpers that the benchmarks share."""

from __future__ import annotations

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DUCKBQ = (sys.executable, "-m", "gateway")

# A child's peak memory starts at its parent's, so a small go-between starts the command and measures it.
_GO_BETWEEN = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as report:
    print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=report)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    output: str


def is_quick(description: str | None = None) -> bool:
    """Parses the command line, which has one flag."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="small inputs, to see that it runs")
    return bool(parser.parse_args().quick)


def best_seconds(rivals: Mapping[str, Callable[[], object]], rounds: int = 5, warm_up: bool = True) -> dict[str, float]:
    """Each rival's best time. They take turns, so that a busy moment hits all alike."""
    best = dict.fromkeys(rivals, float("inf"))
    for round_ in range(-warm_up, rounds):
        for name, work in rivals.items():
            started = time.perf_counter()
            work()
            if round_ >= 0:
                best[name] = min(best[name], time.perf_counter() - started)
    return best


def run_process(
    command: Sequence[str | os.PathLike[str]], *, exits: Container[int] = (0,), env: Mapping[str, str] | None = None
) -> Run:
    """Times a whole process, started in the project's folder."""
    _compile_bytecode()
    with tempfile.NamedTemporaryFile("r") as report:
        done = subprocess.run(
            [sys.executable, "-IS", "-c", _GO_BETWEEN, report.name, *command],
            cwd=ROOT,
            env={**os.environ, **(env or {})},
            capture_output=True,
            text=True,
        )
        if done.returncode not in exits:
            raise RuntimeError(f"{command} exited {done.returncode}:\n{done.stderr}")
        seconds, cpu_seconds, peak = map(float, report.read().split())
    return Run(seconds, cpu_seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6, done.stdout)


@cache
def _compile_bytecode() -> None:
    """As pip does on install. Without it, each process might compile our source and not its peer's."""
    for package in ("gateway", "transpiler"):
        compileall.compile_dir(ROOT / package, quiet=1)


def best_runs(
    rivals: Mapping[str, Sequence[str | os.PathLike[str]]], rounds: int = 3, exits: Container[int] = (0,)
) -> dict[str, Run]:
    """Each command's fastest run, taking turns."""
    runs = [{name: run_process(command, exits=exits) for name, command in rivals.items()} for _ in range(rounds)]
    return {name: min((each[name] for each in runs), key=lambda run: run.seconds) for name in rivals}


def peer_python(name: str, *packages: str) -> Path:
    """That of an environment of the peer's own."""
    environment = ROOT / ".venvs" / name
    python, installed = environment / "bin/python", environment / ".installed"
    if not installed.exists():
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, environment], check=True)
        subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", python, *packages], check=True)
        installed.touch()
    return python


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def ratio(numerator: float, denominator: float) -> str:
    return f"{numerator / denominator:.2f}x"


def print_markdown(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"### {title}\n")
    for row in (headers, ["---"] * len(headers), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print()
