"""Runs a module in a process of its own, under a cap on resident memory."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

import psutil

from benchmarks.harness import ROOT


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    fault: str | None


def run_capped(arguments, cap_mb, seconds=1800):
    """A watchdog kills the process once it passes the cap, as a container would, or outlasts `seconds`.

    Its temporary folder is its own, and must be empty when it ends.
    """
    with tempfile.TemporaryDirectory() as temporary:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("DUCKBQ_")}
        # DuckDB sizes itself from this variable as it does from a container's limit.
        environment |= {"SLURM_MEM_PER_NODE": str(cap_mb), "TMPDIR": temporary}
        started, fault = time.monotonic(), None
        child = subprocess.Popen([sys.executable, "-m", *map(str, arguments)], cwd=ROOT, env=environment)
        watched, peak_mb, has_server = psutil.Process(child.pid), 0, False
        try:
            while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
                peak_mb = max(peak_mb, watched.memory_info().rss / 1e6)
                has_server = has_server or bool(watched.children())
                if time.monotonic() - started > seconds:
                    fault = f"still running after {seconds} s"
                if fault or peak_mb > cap_mb:
                    watched.kill()
                time.sleep(0.05)
        finally:
            child.kill()
        _, status, usage = ended
        # The kernel's peak misses no spike, but starts at the parent's, and takes in that of a server.
        if usage.ru_maxrss > _own_peak() and not has_server:
            peak_mb = max(peak_mb, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)
        if peak_mb > cap_mb:
            fault = f"over the cap of {cap_mb} MB"
        elif not fault and status:
            fault = f"exited {os.waitstatus_to_exitcode(status)}"
        elif not fault and (left := temporary_files(temporary)):
            fault = f"left temporary files: {left[:3]}"
        return Run(time.monotonic() - started, usage.ru_utime + usage.ru_stime, peak_mb, fault)


def temporary_files(folder):
    """Apart from the user's one lasting folder, in which DuckDB spills."""
    names = (name for _, folders, files in os.walk(folder) for name in folders + files)
    return [name for name in names if not name.startswith("duckbq-of-")]


def _own_peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
