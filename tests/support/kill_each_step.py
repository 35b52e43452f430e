"""Runs a sync or a publish again and again, killing it one step later each time.

    python -m tests.support.kill_each_step sync|publish START BUNDLES OUT

Run N works on a copy of the folder START at OUT/N. The last run is the one that finished. Each is a fork of this
process, which has opened no database, so the imports are paid for once.
"""

import itertools
import linecache
import os
import re
import shutil
import signal
import sys
import traceback
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

from gateway.extractors import BundleRow, DuckDBBundleStore, publish_bundles_to_bq, sync_bundles_from_bq


def sync(folder, bundles):
    files = bundles.glob("*/*")
    rows = [BundleRow(path.parent.name, path.name, path.read_bytes(), (), datetime.now(UTC)) for path in files]
    assert not sync_bundles_from_bq(store=SimpleNamespace(fetch_rows=lambda **_: rows), dest_dir=folder).failures


def publish(folder, bundles):
    assert not publish_bundles_to_bq(bundle_root=bundles, store=DuckDBBundleStore(folder / "mirror.duckdb")).failures


def is_step(frame):
    """Every line of the functions that write, and every statement of the database's transaction."""
    code = frame.f_code
    line = linecache.getline(code.co_filename, frame.f_lineno)
    in_transaction = "merge" in code.co_name and re.search(r"cursor\.(begin|execute|commit)", line)
    return in_transaction or code.co_name in ("install_bundle", "_swap", "publish_rows")


def kill_at(step):
    steps = itertools.count()

    def on_line(frame, event, argument):
        if event == "line" and is_step(frame) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)
        return on_line

    sys.settrace(lambda frame, *_: on_line if frame.f_globals.get("__name__", "").startswith("gateway.") else None)


def main(name, start, bundles, out):
    action = globals()[name]
    for step in itertools.count():
        folder = shutil.copytree(start, Path(out) / f"{step:03}")
        if not (child := os.fork()):
            try:
                kill_at(step)
                action(folder, Path(bundles))
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        if (code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            sys.exit(code)


if __name__ == "__main__":
    main(*sys.argv[1:])
