import duckdb
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from gateway.checks.dictionary import DictionaryError
from gateway.checks.dictionary.patterns import compile_pattern, for_re2

TOKENS = [
    *[r"a", r"b", r"é", r"😀", r".", r"^", r"$", r"|", r"(", r")", r"(?:", r"(?<n>", r"[", r"[^", r"]", r"-", r"*", r"+", r"?", r"*?", r"{2}", r"{1,}", r"{0,2}", r"{", r"}", r"{,2}", r"\d", r"\D", r"\w", r"\W", r"\s", r"\S", r"\b", r"\B"],
    *[r"\.", r"\-", r"\_", r"\/", r"\\", r"\n", r"\t", r"\0", r"\x41", r"\u00e9", r"\cJ", r"\p", r"\z", r"\A", r"\Q", r"[a-c]", r"[\w-b]", r"[^\s]", r"[\b]", r"[]", r"[^]", r"[[:alpha:]]"],
]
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
@given(st.lists(st.sampled_from(TOKENS), max_size=6).map("".join))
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
