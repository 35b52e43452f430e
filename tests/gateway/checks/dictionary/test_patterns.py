import duckdb
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from gateway.checks.dictionary import DictionaryError
from gateway.checks.dictionary.patterns import compile_pattern, for_re2

SYNTAX = r"""
a b é 😀 . ^ $ | ( ) (?: (?<n> [ [^ ] - * + ? *? {2} {1,} {0,2} { } {,2} \d \D \w \W \s \S \b \B
\. \- \_ \/ \\ \n \t \0 \x41 \u00e9 \cJ \p \z \A \Q [a-c] [\w-b] [^\s] [\b] [] [^] [[:alpha:]]
"""
TEXTS = [
    "",
    "a",
    "ab",
    "aa\n",
    "A-b",
    "é",
    "😀",
    "\xa0",
    "\x85",
    "\r",
    "\v",
    "7_",
    "{,2}",
    "a{",
    ":]",
    "p",
    "z",
    "\b",
    "/",
]
DUCKDB = duckdb.connect()


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(SYNTAX.split()), max_size=6).map("".join))
def test_the_rewritten_pattern_matches_what_javascript_does(pattern):
    try:
        original = compile_pattern(pattern)
    except DictionaryError:
        assume(False)
    assume(rewritten := for_re2(pattern))
    [(answers,)] = DUCKDB.execute("SELECT [regexp_matches(text, ?) FOR text IN ?]", [rewritten, TEXTS]).fetchall()
    assert answers == [original.find(text) is not None for text in TEXTS]


@pytest.mark.parametrize("pattern", ["(?=a)", "(?<!a)b", r"(a)\1", r"(?<n>a)\k<n>", "a{1001}", "(a{40}){40}", "(?i:a)"])
def test_what_re2_lacks_is_not_rewritten(pattern):
    compile_pattern(pattern)
    assert for_re2(pattern) is None


def test_the_longest_usual_repeats_still_run():
    sql = "SELECT regexp_matches(repeat('é', 1000), ?)"
    assert DUCKDB.execute(sql, [for_re2(r"^\S{1,1000}$")]).fetchall() == [(True,)]
