from tests.fuzzing.splits import FAULTS, check


def test_a_split_at_any_point_gives_duckdbs_answer():
    results = list(map(check, range(60)))
    assert [result for result in results if result[2] in FAULTS] == []
    assert sum(outcome == "same" for _, _, outcome, _ in results) >= 0.9 * len(results)
