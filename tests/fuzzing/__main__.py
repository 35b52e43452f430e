"""Compares plain DuckDB with the gateway on generated queries."""

import argparse
import sys

from tests.fuzzing.running import report
from tests.fuzzing.sweep import check

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m tests.fuzzing", description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=20_000)
    parser.add_argument("--seed", type=int, default=0, help="of the first query; each later one takes the next")
    parser.add_argument("--processes", type=int, help="by default one for each core")
    options = parser.parse_args()
    sys.exit(report(check, range(options.seed, options.seed + options.count), options.processes))
