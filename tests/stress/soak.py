"""Mixed work, for an hour by default. Fails on a wrong answer, or if anything that it holds grows after warm-up."""

import argparse
import functools
import gc
import itertools
import random
import statistics
import sys
import tempfile
import time
import traceback
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from tests.stress.cap import temporary_files
from tests.stress.targets import ENGINES, targets
from tests.stress.work import Work

MIX = {"new_query": 10, "repeated_query": 10, "parameters": 3, "session_query": 3, "abandoned": 2} | dict.fromkeys(
    """hybrid several_jobs small_frame upload staged streamed refused failed written explained timed_out new_connection
    forgotten_connection new_session old_session quality diff parity dictionary graph extract""".split(),  # noqa: SIM905
    1,
)
"""How often each piece of `Work` comes in a round, on each engine."""
GROWTH = {"memory_mb": 40, "python_blocks": 30_000, "threads": 2, "open_files": 2, "temporary_files": 0, "jobs": 0}
"""What is allowed after warm-up. The allocators alone move memory by about 30 MB. `jobs` still run on the server."""
_CACHED_FUNCTION = type(functools.cache(len))


def sample(remote):
    _empty_slow_caches()
    gc.collect()
    process = psutil.Process()
    return {
        "memory_mb": round(process.memory_info().rss / 1e6),
        "python_blocks": sys.getallocatedblocks(),
        "threads": process.num_threads(),
        "open_files": process.num_fds(),
        "temporary_files": len(temporary_files(tempfile.gettempdir())),
    } | remote()


def _empty_slow_caches():
    """They are bounded, but take hours to fill, and until then look like a leak."""
    for each in gc.get_objects():
        if type(each) is _CACHED_FUNCTION and (each.cache_parameters()["maxsize"] or 0) >= 1024:
            each.cache_clear()


def grown(samples, slack):
    """The first third is warm-up, in which the caches fill. Compares the start of the rest with its end."""
    steady = samples[len(samples) // 3 :]
    window = max(1, len(steady) // 4)
    early, late = (
        {name: statistics.median(each[name] for each in part) for name in GROWTH}
        for part in (steady[:window], steady[-window:])
    )
    return [
        f"{name} grew from {early[name]} to {late[name]}"
        for name in GROWTH
        if late[name] - early[name] > GROWTH[name] * slack
    ]


def soak(found, pieces, *, seconds=3600, rounds=2000, share=1.0, slack=1, work_type=Work):
    """Ends after `seconds` or `rounds`, and returns the faults. It and the server use `share` of one core."""
    faults, samples, numbers = [], [], itertools.count(1)
    processes = psutil.Process(), psutil.Process(found.server.pid)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as closing:
        work = work_type(found, ENGINES, Path(folder), closing)
        started, cpu_before = time.monotonic(), _cpu_seconds(processes)
        while len(samples) < rounds and time.monotonic() - started < seconds:
            for name, engine in random.Random(len(samples)).sample(pieces, len(pieces)):
                number = next(numbers)
                try:
                    getattr(work, name)(engine, number)
                except (Exception, pytest.fail.Exception):
                    faults.append(f"{name}({engine!r}, {number}): {traceback.format_exc()}")
                    print(faults[-1], flush=True)
                time.sleep(max(0, (_cpu_seconds(processes) - cpu_before) / share - (time.monotonic() - started)))
            samples.append(sample(found.remote))
            print(f"{time.monotonic() - started:.0f} s, {number} operations: {samples[-1]}", flush=True)
    return faults + grown(samples, slack)


def _cpu_seconds(processes):
    return sum(sum(each.cpu_times()[:2]) for each in processes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=3600)
    parser.add_argument("--share", type=float, default=1, help="of one core")
    parser.add_argument("--quick", action="store_true", help="three rounds, with each piece on one engine")
    options = parser.parse_args()
    every = [(name, engine) for name, times in MIX.items() for engine in ENGINES * times]
    # In three rounds, the libraries' pools of threads and memory are still filling.
    quick = {"pieces": list(zip(MIX, itertools.cycle(ENGINES))), "rounds": 3, "slack": 4}
    plan = quick if options.quick else {"pieces": every}
    with targets() as found:
        sys.exit("\n".join(soak(found, seconds=options.seconds, share=options.share, **plan)) or None)
