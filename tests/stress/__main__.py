"""Runs each part of the stress test in a process of its own, under a cap on memory, and prints what it took."""

import argparse
import sys

from tests.stress.cap import run_capped

CAP_MB = 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["threads", "long_session", "soak"])
    options, rest = parser.parse_known_args()
    run = run_capped([f"tests.stress.{options.part}", *rest], CAP_MB, seconds=4000)
    print(run)
    return run.fault


sys.exit(main())
