import pytest

from transpiler import InvalidQueryError, TranspilationError
from transpiler.binding.connection import SealedConnection

BANNED = {
    "DROP TABLE fills": "DROP",
    "alter table fills add column x int": "ALTER",
    "UPDATE fills SET qty = 0": "UPDATE",
    "/* SELECT */ INSERT INTO fills FROM fills": "INSERT",
    "-- SELECT\nDELETE FROM fills": "DELETE",
    "COPY fills TO 'out.csv'": "COPY",
    "ATTACH 'other.duckdb'": "ATTACH",
    "SET threads = 1": "SET",
    "CREATE TABLE t AS SELECT 1": "CREATE",
    "PRAGMA version": "PRAGMA",
    "EXPLAIN SELECT 1": "EXPLAIN",
    "(DROP TABLE fills)": "DROP",
    "SELECT 1; DROP TABLE fills": "MultipleStatements",
    "SELECT 1; SELECT 2": "MultipleStatements",
    r"SELECT 'é\'; DROP TABLE fills; --'": "MultipleStatements",
    "WITH gone AS (DELETE FROM fills RETURNING id) SELECT * FROM gone": "DELETE",
    "SELECT * FROM (WITH a AS MATERIALIZED (UPDATE fills SET qty = 0 RETURNING 1) FROM a)": "UPDATE",
    "WITH a AS (SELECT 1), b(x) AS (SELECT 2) INSERT INTO fills FROM a": "INSERT",
}


@pytest.mark.parametrize(("sql", "construct"), BANNED.items())
def test_anything_but_one_select_is_refused_before_parsing(research, monkeypatch, sql, construct):
    monkeypatch.setattr(SealedConnection, "parse", lambda *_: pytest.fail("it was parsed"))
    with pytest.raises(TranspilationError) as refusal:
        research.transpile(sql)
    assert refusal.value.construct == construct


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) AS drop_count FROM fills",
        "SELECT 'DROP TABLE fills; --' AS \"update\" /* INSERT; /* nested; */ */ FROM fills;",
        r"SELECT $$;DELETE$$, E'\';', count(*) AS delete FROM fills ;; -- DROP",
        "(SELECT id AS set FROM fills)",
        "WITH update AS (FROM fills), copy(insert) AS (SELECT 1) SELECT (id), insert FROM update, copy",
        "FROM fills SELECT id -- no closing line break",
    ],
)
def test_the_same_words_are_fine_as_text_comments_and_names(fixtures, sql):
    assert fixtures().parity(sql).outcome == "same"


@pytest.mark.parametrize(
    "sql",
    [
        "",
        " ; ",
        "-- nothing",
        "SELECT 'open",
        "SELECT 1) UNION (SELECT 2",
        "SELECT '\0'",
        "SELECT '\ud800'",
        None,
        b"SELECT 1",
        ["SELECT 1"],
    ],
)
def test_what_is_no_query_is_an_invalid_one(research, sql):
    with pytest.raises(InvalidQueryError):
        research.transpile(sql)


@pytest.mark.parametrize(("sql", "meant"), [("SELEC 1", "SELECT"), ("WITH a AS (fromm fills) FROM a", "FROM")])
def test_a_misspelt_first_word_is_a_typo_and_no_construct(research, sql, meant):
    with pytest.raises(InvalidQueryError, match=f"Did you mean {meant}"):
        research.transpile(sql)
