"""16 threads on one connection, or on one session's cursors. Every answer is checked."""

import itertools
import random
import sys
import tempfile
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path

import duckdb

import gateway
from tests.stress.targets import ENGINES, assert_same, targets
from tests.stress.work import ENDLESS, Queries, query_of

THREADS = 16
_PIECES = [name for name in vars(Queries) if name not in ("wanted", "check") and not name.startswith("_")]
_PATIENCE = 120


def together(work, meanwhile=lambda: None):
    """Runs `work(thread)` on every thread at once, with Python switching between them far more often than usual."""
    start, faults, interval = threading.Barrier(THREADS + 1), [], sys.getswitchinterval()

    def run(thread):
        start.wait()
        try:
            work(thread)
        except BaseException:
            faults.append(traceback.format_exc())

    threads = [threading.Thread(target=run, args=[each], daemon=True) for each in range(THREADS)]
    sys.setswitchinterval(1e-4)
    try:
        for thread in threads:
            thread.start()
        start.wait()
        meanwhile()
        deadline = time.monotonic() + _PATIENCE
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
            if frame := sys._current_frames().get(thread.ident) if thread.is_alive() else None:
                faults.append(f"A thread hangs:\n{''.join(traceback.format_stack(frame))}")
    finally:
        sys.setswitchinterval(interval)
    assert not faults, f"{len(faults)} threads failed:\n" + "\n".join(dict.fromkeys(faults))


def one_connection(found, engine, rounds):
    """One thread's queries time out, and another's results are closed under it, while the rest work."""
    numbers = itertools.count(1)
    with found.connect(engine) as gw, found.plain() as plain, tempfile.TemporaryDirectory() as folder:
        queries = Queries({engine: gw}, plain, Path(folder))

        def work(thread):
            for _ in range(rounds):
                number = next(numbers)
                if thread == 0:
                    queries.timed_out(engine, number)
                elif thread == 1:
                    result = gw.query(sql := "FROM trades" if engine == "reference" else "FROM ticks")
                    threading.Timer(number % 5 / 500, result.close).start()
                    with suppress(gateway.ClosedError):
                        assert sum(map(len, result)) == len(queries.wanted(sql))
                else:
                    getattr(queries, _PIECES[number % len(_PIECES)])(engine, number)

        together(work)


def closing(found, engine, rounds):
    """Each query gets its answer or a ClosedError, even one that would never end."""
    numbers = itertools.count(1)
    pieces = [name for name in _PIECES if name not in ("refused", "failed", "timed_out")]
    for pause in random.Random(0).choices([0.02, 0.2, 0.6], k=max(1, rounds // 3)):
        with found.connect(engine) as gw, found.plain() as plain, tempfile.TemporaryDirectory() as folder:
            queries = Queries({engine: gw}, plain, Path(folder))

            def work(thread, gw=gw, queries=queries, pause=pause):
                with suppress(gateway.ClosedError):
                    if thread == 0:
                        time.sleep(pause / 2)
                        gw.query(ENDLESS.format(n=1)).to_arrow()
                    for number in numbers:
                        getattr(queries, pieces[number % len(pieces)])(engine, number)

            def close(gw=gw, pause=pause):
                time.sleep(pause)
                started = time.monotonic()
                gw.close()
                assert time.monotonic() - started < 30, "close() waited for a query"

            together(work, close)


def cursors(found, engine, rounds):
    """Each has tables of its own, and all add to one. An INSERT there is either kept or refused."""
    added = []
    with found.session(engine) as con, found.plain() as plain:
        con.execute("CREATE TABLE tally AS SELECT id FROM trades WHERE id < 0")

        def work(thread):
            with con.cursor() as cursor, plain.cursor() as expected:
                for number in range(thread * rounds + 1, (thread + 1) * rounds + 1):
                    script = f"""
                        CREATE TABLE t{number} AS SELECT id, bid + {number} AS bid FROM quotes WHERE id < 9;
                        CREATE OR REPLACE TEMP VIEW mine AS FROM t{number} WHERE id > {number % 5}"""
                    for each in (cursor, expected):
                        each.execute(script)
                    for sql in ("FROM mine", query_of(number)):
                        assert_same(expected.sql(sql).to_arrow_table(), cursor.sql(sql).to_arrow_table(), sql)
                    with suppress(duckdb.TransactionException):
                        cursor.execute(f"INSERT INTO tally VALUES ({number})")
                        added.append((number,))
                    assert set(added.copy()) <= set(cursor.execute("FROM tally").fetchall())
                    cursor.execute(f"DROP TABLE t{number}")

        together(work)
        assert added and con.execute("FROM tally ORDER BY id").fetchall() == sorted(added)


def closing_a_session(found, engine, rounds):
    """Each statement gets its answer, or says that the session is closed."""
    with found.session(engine) as con, found.plain() as plain:
        opened, has_begun = [con.cursor() for _ in range(THREADS)], threading.Event()

        def work(thread):
            with suppress(duckdb.ConnectionException, gateway.ClosedError), plain.cursor() as expected:
                for number in itertools.count(thread + 1, THREADS):
                    sql = query_of(number)
                    opened[thread].execute(f"CREATE OR REPLACE TEMP TABLE mine AS {sql}")
                    has_begun.set()
                    assert_same(expected.sql(sql).to_arrow_table(), opened[thread].sql(sql).to_arrow_table(), sql)

        def close():
            has_begun.wait(_PATIENCE)
            while True:
                with suppress(duckdb.ResourceInUseException):  # DuckDB refuses while a cursor is inside it
                    return con.close()
                time.sleep(0.01)

        together(work, close)


SCENES = (one_connection, closing, cursors, closing_a_session)


def play(found, scene, engine, rounds):
    """Afterwards no job runs, and no uploaded table is left."""
    before = found.remote()
    scene(found, engine, rounds)
    deadline = time.monotonic() + 10
    while (after := found.remote()) != before and time.monotonic() < deadline:
        time.sleep(0.1)
    assert after == before, f"The server had {before}, and has {after}."


if __name__ == "__main__":
    with targets() as found:
        for engine, scene in itertools.product(sys.argv[1:] or ENGINES, SCENES):
            started = time.monotonic()
            play(found, scene, engine, rounds=2 if scene is cursors else 6)
            print(f"{engine}, {scene.__name__}: {time.monotonic() - started:.1f} s", flush=True)
