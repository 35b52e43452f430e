import pyarrow as pa
import pytest

import gateway
from gateway.checks.quality import SuiteError, check_quality, load_suite


@pytest.fixture
def suite_file(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "suite.yaml").write_text(text, encoding)
        return tmp_path / "suite.yaml"

    return write


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ("{name: a, metric: x, fial: {above: 1}}", "did you mean `fail`"),
        ("{name: a, metric: x, fail: {abov: 1}}", "did you mean `above`"),
        ("{name: a, metric: x, fail: 1}", "expected keys"),
        ("{name: a, metric: x, fail: {}}", "give `above`, `below` or both"),
        ("{name: a, metric: x, fail: }", "`fail` is empty"),
        ("{name: a, metric: x, fail: {above: 1}, fail: {below: 0}}", "is repeated"),
        ("{name: a, metric: x, fail: {above: .nan}}", "is no limit"),
        ("{name: a, metric: x, fail: {above: '1,5'}}", "is no limit"),
        ("{name: a, metric: x, fail: {above: 5M}}", "is no limit"),
        ("{name: a, metric: x, fail: {above: 1, below: 5}}", "swap them"),
        ("{name: a, metric: x, fail: {above: 5%}}", "add `unit: percent`"),
        ("{not_null: x, warn: {above: 2}, fail: {above: 5%}}", "different units"),
        ("{not_null: x, fail: {above: 2h}}", "written like 10"),
        ("{freshness: x, fail: {above: 2}}", "written like 90s or 2h"),
        ("{row_count: true, fail: {below: 5%}}", "written like 10"),
        ("{name: a, metric: x, prompt: y}", "exactly one of prompt, metric"),
        ("{name: a}", "exactly one of"),
        ("{metric: x}", "needs a `name`"),
        ("{range: {column: x}}", "give `min`, `max` or both"),
        ("{accepted_values: {column: x, values: [[a]]}}", "single values"),
        ("{references: {column: [a, b], table: t, to: a}}", "differ in length"),
        ("{name: a, metric: 'x}", "quoted scalar"),
    ],
)
def test_a_mistake_is_named_with_its_line(suite_file, check, cause):
    with pytest.raises(SuiteError, match=rf"suite\.yaml, line 4: .*{cause}"):
        load_suite(suite_file(f"table: t\nchecks:\n  - unique: id\n  - {check}"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "keys among table"),
        ("- a", "keys among table"),
        ("table: t", "no `checks`"),
        ("checks: [{unique: id}]", "has no table"),
        ("{table: t, checks: [{unique: id}], prompts: {ID_unique: x}}", "2 checks are named"),
        ("{table: t, filter: {u: x}, checks: [{unique: id}]}", "no table of this suite"),
        ("table: " + "[" * 5000, "unreadable YAML"),
        ("table: &a [*a]", "more than 1,000,000 values"),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)), "values"),
    ],
    ids=lambda text: text[:20],
)
def test_what_is_no_suite_is_refused(suite_file, text, cause):
    with pytest.raises(SuiteError, match=cause):
        load_suite(suite_file(text))


def test_values_are_read_as_written_and_not_as_yaml_guesses(suite_file):
    text = "table: t\r\nchecks:\r\n  - accepted_values: {column: no, values: [yes, NO, 010, 1.10, 12:30]}\r\n"
    with gateway.connect({"t": pa.table({"no": ["yes", "NO", "010", "1.10", "12:30", "8"]})}) as gw:
        assert check_quality(gw, suite_file(text, "utf-8-sig")).metrics == {"no_accepted_values": 1}


def test_checks_can_share_limits_through_anchors(suite_file):
    suite = load_suite(suite_file("table: t\nchecks: [&a {not_null: x, fail: {above: 3}}, {<<: *a, not_null: y}]"))
    assert [(check.name, str(check.fail.above)) for check in suite.checks] == [("x_not_null", "3"), ("y_not_null", "3")]
