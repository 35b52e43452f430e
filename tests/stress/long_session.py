"""A session of 500 statements, each beside DuckDB. Fails on another answer, or if statements get slower."""

import statistics
import sys
import time

from tests.stress.targets import ENGINES, assert_same, targets

_DEPTH = 5
_BLOCK = """
SET VARIABLE least{n} = (SELECT min(size) + {n} % 9 FROM trades WHERE size > 2);
CREATE MACRO scaled{n}(x) AS {scaled} + {n};
CREATE VIEW v{n} AS SELECT id, symbol, price, scaled{n}(size) % 50 AS size FROM {below} WHERE id <> {n};
CREATE TABLE t{n} AS FROM v{n} WHERE size >= getvariable('least{n}') AND id < 60;
INSERT INTO t{n} SELECT id + 1000, symbol, bid, {n} FROM quotes WHERE id % 16 = {n} % 16;
UPDATE t{n} SET price = price + 0.25 WHERE size % 3 = {n} % 3;
DELETE FROM t{n} WHERE id IN (SELECT id FROM t{previous} WHERE id % 11 = {n} % 11);
CREATE TABLE local{n} AS SELECT 'S' || range AS symbol, range + {n} AS weight FROM range(4);
SELECT symbol, sum(size * weight), max(price) FROM t{n} JOIN local{n} USING (symbol) GROUP BY ALL;
SELECT * FROM t{previous} UNION ALL FROM v{n} WHERE id < 9"""
_RUN = _DEPTH * _BLOCK.count("\n")
"""So many statements in a row always hold the same kinds of work."""
_SLOWER = 1.3


def statements(count):
    """Nothing is dropped. Views stand on views, and macros on macros, `_DEPTH` deep."""
    for n in range(count // _BLOCK.count("\n")):
        below, scaled = (f"v{n - 1}", f"scaled{n - 1}(x)") if n % _DEPTH else ("trades", "x")
        yield from _BLOCK.format(n=n, previous=max(n - 1, 0), below=below, scaled=scaled).split(";")


def run_session(found, engine, count):
    """The CPU time of each statement."""
    seconds = []
    with found.session(engine) as con, found.plain() as plain:
        for sql in statements(count):
            started = time.process_time()
            got = con.execute(sql).fetch_arrow_table() if "SELECT" in sql[:8] else con.execute(sql).fetchall()
            seconds.append(time.process_time() - started)
            if isinstance(got, list):
                assert got == plain.execute(sql).fetchall(), sql
            else:
                assert_same(plain.sql(sql).to_arrow_table(), got, sql)
    return seconds


def main(engines):
    with targets() as found:
        for engine in engines:
            seconds = run_session(found, engine, 500)
            means = [statistics.mean(seconds[at : at + _RUN]) * 1000 for at in range(0, 500, _RUN)]
            print(f"{engine}: ms a statement, {_RUN} at a time:", *(f"{mean:.1f}" for mean in means), flush=True)
            assert min(means[-2:]) < _SLOWER * min(means[:2]), f"Statements got slower on {engine}."


if __name__ == "__main__":
    main(sys.argv[1:] or ENGINES)
