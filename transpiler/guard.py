"""The read-only guard: one SELECT and nothing else, decided from tokens before any parsing."""

from __future__ import annotations

import re
from collections.abc import Iterator

import duckdb

from transpiler import limits
from transpiler.errors import InvalidQueryError, TranspilationError

_QUERY_STARTS = {b"SELECT", b"FROM", b"VALUES", b"TABLE", b"PIVOT", b"UNPIVOT", b"PIVOT_WIDER", b"PIVOT_LONGER"}
_WRITES = {b"INSERT", b"UPDATE", b"DELETE", b"MERGE", b"COPY", b"TRUNCATE"}
_OTHER_STARTS = _WRITES | {
    *b"ABORT ALTER ANALYSE ANALYZE ATTACH BEGIN CALL CHECKPOINT COMMENT COMMIT CONNECT CREATE DEALLOCATE DESC".split(),
    *b"DESCRIBE DETACH DISCONNECT DROP END EXECUTE EXPLAIN EXPORT FORCE IMPORT INSTALL LOAD PRAGMA PREPARE".split(),
    *b"RESET ROLLBACK SET SHOW START SUMMARIZE USE VACUUM".split(),
    *b"ASSERT DECLARE FOR GRANT IF LOOP RAISE REPEAT REVOKE WHILE".split(),  # BigQuery's own
}
_WORD = re.compile(rb"\w+|.", re.S)
_WIDE_SPACE = re.compile(r"[\xa0\u2000-\u200f\u202f\u205f\u2060\u3000\ufeff]")
"""DuckDB's parser takes these for spaces, the byte order mark too, and its lexer does not."""
_UNREADABLE = re.compile("[\0\ud800-\udfff]")
_PLAIN_SELECT = re.compile(r"\s*select\b", re.I)
_SUSPECT = re.compile(r";|\bwith\b", re.I)


def read_only_statement(sql: str) -> str:
    """The single query in `sql`, without a closing semicolon."""
    if len(sql) > limits.QUERY_CHARACTERS:
        raise limits.too_large(f"{limits.QUERY_CHARACTERS:,} characters")
    if unreadable := _UNREADABLE.search(sql):
        at = len(sql[: unreadable.start()].encode())
        reason = f"The query holds the character {unreadable[0]!a}, which DuckDB cannot read."
        raise InvalidQueryError("InvalidQuery", reason, "Please remove it.", span=(at, at + 1))
    before, semicolon, after = sql.rpartition(";")
    plain = before if semicolon and not after.strip(" \t\r\n") else sql
    if _PLAIN_SELECT.match(plain) and not _SUSPECT.search(plain):
        return plain

    encoded = sql.encode()
    end: int | None = None
    previous = b""
    # For each open parenthesis: whether a WITH list is still waiting for its statement.
    waiting = [False]
    expecting_statement, started = True, False
    for offset, word in tokens(encoded):
        if word == b";":
            end = offset if end is None else end
        elif end is not None:
            raise _refusal("MultipleStatements", offset, word)
        elif word == b"(":
            expecting_statement |= waiting[-1] and previous in (b"AS", b"MATERIALIZED")
            waiting.append(False)
        elif word == b")":
            waiting = waiting[:-1] or [False]
        elif word in _QUERY_STARTS or word == b"WITH":
            waiting[-1], expecting_statement = word == b"WITH", False
            started = True
        elif expecting_statement and word not in _OTHER_STARTS:
            raise _typo(offset, word)
        elif expecting_statement or (waiting[-1] and previous == b")" and word in _WRITES):
            raise _refusal(word.decode(errors="replace"), offset, word)
        previous = word
    if not started:
        raise InvalidQueryError("InvalidQuery", "The query is empty.", "Please write one SELECT statement.")
    return encoded[:end].decode()


def tokens(encoded: bytes) -> Iterator[tuple[int, bytes]]:
    """The byte offset and first word of each token, by DuckDB's own lexer. Of quoted text only the quote shows."""
    text = _WIDE_SPACE.sub(lambda space: " " * len(space[0].encode()), encoded.decode())
    comment = duckdb.token_type.comment
    for offset, kind in duckdb.tokenize(text):
        if kind != comment and (word := _WORD.match(encoded, offset)):
            yield offset, word[0].upper()


def _typo(offset: int, word: bytes) -> InvalidQueryError:
    from difflib import get_close_matches

    text = word.decode(errors="replace")
    known = [each.decode() for each in (*_QUERY_STARTS, b"WITH", *_OTHER_STARTS)]
    advice = next((f"Did you mean {each}?" for each in get_close_matches(text, known, 1)), "Please correct the query.")
    reason = f"Syntax error: no statement starts with {text!r}."
    return InvalidQueryError("InvalidQuery", reason, advice, span=(offset, offset + len(word)))


def _refusal(construct: str, offset: int, word: bytes) -> TranspilationError:
    return TranspilationError(
        construct,
        "Only a single read-only SELECT statement is allowed.",
        "Please run other statements natively via the BigQuery client.",
        span=(offset, offset + len(word)),
    )
