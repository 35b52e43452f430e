"""Each case runs in a process of its own, since pytest's workers have threads."""

import os
import pickle
import subprocess
import sys
import textwrap

import pytest

import gateway

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
START = """
import os, pickle, signal, sys
import gateway, pytest

def in_child(work):
    if os.fork() == 0:
        signal.alarm(60)
        work()
        sys.exit()  # with all that the interpreter frees on its way out
    assert os.wait()[1] == 0

def refused(work):
    with pytest.raises(gateway.UnsupportedError, match="process"):
        work()
"""


def run(code, folder):
    done = subprocess.run([sys.executable, "-c", START + textwrap.dedent(code)], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_a_child_is_refused_and_leaves_the_parents_work_whole(tmp_path):
    code = """
        gw = gateway.connect("store.duckdb", create=True, policy="research", memory_limit="64MB")
        merge = lambda key: gw.writer.merge([gateway.Merge("w", {"k": [key]}, key=["k"])])
        merge(1)
        small, unread = gw.query("SELECT 1 AS a"), gw.query("SELECT 2")
        small.to_pandas()
        batches = iter(gw.query("SELECT range, md5(range::VARCHAR) AS m FROM range(1500000) ORDER BY m"))
        rows = len(next(batches))

        def child():
            for work in (lambda: gw.query("FROM w"), lambda: merge(2), gw.tables, unread.to_arrow, batches.__next__):
                refused(work)
            assert small.to_pandas().a.tolist() == [1]
            gw.close()

        in_child(child)
        assert rows + sum(map(len, batches)) == 1_500_000
        merge(3)
        assert list(gw.query("FROM w ORDER BY k").rows()) == [(1,), (3,)]
        refused(lambda: pickle.dumps(gw))
    """
    run(code, tmp_path)


def test_a_child_can_connect_by_itself_but_not_to_a_reference_engine_that_has_run(tmp_path):
    code = """
        def work(engine):
            with gateway.connect({"t": {"a": [1, 2]}}, engine=engine) as gw:
                assert gw.query("SELECT max(a) AS a FROM t").to_pandas().a.tolist() == [2]

        work("embedded")
        in_child(lambda: work("reference"))
        work("reference")
        in_child(lambda: work("embedded") or refused(lambda: work("reference")))
    """
    run(code, tmp_path)


def test_errors_can_be_sent_back_from_a_worker():
    with gateway.connect({"t": {"a": [1]}}) as gw:
        for sql in ("SELECT rank() OVER () FROM t", "SELECT b FROM t", "FROM missing"):
            with pytest.raises(gateway.TranspilationError) as raised:
                gw.query(sql)
            assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
    assert pickle.loads(pickle.dumps(gateway.OverCapError(2, 1))).cap == 1
