"""Runs each part of the stress test in a process of its own, under a cap on memory, and prints what it took."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import gateway
from tests.stress.cap import run_capped
from tests.stress.sizes import CASES

PARTS = ("threads", "long_session", "large_queries", "sizes", "soak")
_MAKING_MB = 4000


def runs(part, options):
    if part == "soak":
        pace = ["--seconds", options.seconds, "--share", options.share]
        yield part, run_capped(["tests.stress.soak", *pace], options.cap, options.seconds + 600)
    elif part in PARTS and part != "sizes":
        yield part, run_capped([f"tests.stress.{part}"], options.cap)
    for case, (make, size) in CASES.items():
        if part in ("sizes", case.__name__):
            size = round(size * options.scale)
            folder = options.data / f"{make.__name__}_{size}"
            if not folder.exists():
                folder.mkdir(parents=True)
                if fault := run_capped(["tests.stress.sizes", make.__name__, folder, size], _MAKING_MB).fault:
                    shutil.rmtree(folder)
                    sys.exit(f"{make.__name__}: {fault}")
            yield (
                f"{case.__name__}, {size:,}",
                run_capped(["tests.stress.sizes", case.__name__, folder, size], options.cap),
            )


def main(scratch):
    known = [*PARTS, *(case.__name__ for case in CASES)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(known))
    parser.add_argument("--cap", type=int, default=1000, help="megabytes")
    parser.add_argument("--scale", type=float, default=1, help="of the sizes")
    parser.add_argument(
        "--data", type=lambda path: Path(path).absolute(), default=scratch, help="keeps their data here"
    )
    parser.add_argument("--seconds", type=float, default=3600, help="of the soak")
    parser.add_argument("--share", type=float, default=1, help="of one core, for the soak")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(known):
        parser.error(f"no such part: {min(unknown)}")
    gateway.connect({}, engine="reference").close()  # its one compile on a machine takes more than the cap
    has_failed = False
    for part in options.parts:
        for name, run in runs(part, options):
            figures = f"{run.seconds:.0f} s, {run.cpu_seconds:.0f} s of CPU, {run.peak_mb:.0f} of {options.cap} MB"
            print(f"== {name}: {figures}: {run.fault or 'passed'}", flush=True)
            has_failed |= bool(run.fault)
    return has_failed


with tempfile.TemporaryDirectory() as folder:
    sys.exit(main(folder))
