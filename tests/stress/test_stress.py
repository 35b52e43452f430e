"""A few seconds of each part of `make stress`, and proof that its checks can fail."""

import tempfile
import threading
import time
from contextlib import ExitStack

import pytest

from gateway.connection.connection import Connection
from gateway.sessions.catalog import Shared
from tests.stress import threads
from tests.stress.cap import run_capped
from tests.stress.long_session import run_session
from tests.stress.soak import soak
from tests.stress.targets import targets


@pytest.fixture(scope="module")
def found():
    with targets() as found:
        yield found


@pytest.mark.parametrize(
    ("scene", "engine"),
    [
        (threads.one_connection, "bigquery"),
        (threads.closing, "reference"),
        (threads.cursors, "embedded"),
        (threads.closing_a_session, "embedded"),
    ],
)
def test_sixteen_threads(found, scene, engine):
    threads.play(found, scene, engine, rounds=1)


def test_a_session_gives_duckdbs_answers(found):
    assert len(run_session(found, "reference", 20)) == 20


def test_a_short_soak_stays_flat():
    assert run_capped(["tests.stress.soak", "--quick"], 1000, seconds=300).fault is None


def test_the_soak_finds_a_planted_leak_of_each_kind_and_a_wrong_answer(found, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    kept, done = [], threading.Event()

    class Leaky:
        def __init__(self, *_):
            pass

        def leak(self, engine, number):
            kept.extend([b"x" * 25_000_000, [[] for _ in range(20_000)]])
            files.enter_context(tempfile.NamedTemporaryFile())  # noqa: SIM115
            threading.Thread(target=done.wait).start()
            assert number != 5

    with ExitStack() as files:
        files.callback(done.set)
        wrong, *grown = soak(found, [("leak", "embedded")] * 4, rounds=3, work_type=Leaky)
    assert wrong.startswith("leak('embedded', 5)")
    assert [each.split()[0] for each in grown] == [
        "memory_mb",
        "python_blocks",
        "threads",
        "open_files",
        "temporary_files",
    ]


@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        ("pass", None),
        ("held = b'x' * 300_000_000; import time; time.sleep(60)", "over the cap of 200 MB"),
        ("import os, tempfile; os.mkdir(tempfile.gettempdir() + '/spill')", "left temporary files: ['spill']"),
        ("import os; os._exit(3)", "exited 3"),
    ],
)
def test_the_cap_fails_a_run(statement, fault):
    assert run_capped(["timeit", "--number=1", "--repeat=1", statement], 200).fault == fault


def test_a_table_stored_while_another_cursor_tidies_up_is_kept(found, monkeypatch):
    store, drop, has_looked = Connection.store, Shared.drop_all_but, threading.Event()

    def dropping_late(shared, used):
        if threading.current_thread() is tidying:
            has_looked.set()
            time.sleep(0.3)
        drop(shared, used)

    def storing(*arguments, **options):
        staged = store(*arguments, **options)
        tidying.start()
        assert has_looked.wait(30)
        return staged

    with found.session("embedded") as con:
        tidying = threading.Thread(target=con.cursor().close)
        monkeypatch.setattr(Shared, "drop_all_but", dropping_late)
        monkeypatch.setattr(Connection, "store", storing)
        con.execute("CREATE TABLE kept AS SELECT id FROM quotes WHERE id < 2")
        tidying.join()
        assert con.execute("FROM kept ORDER BY id").fetchall() == [(0,), (1,)]
