from tests.fuzzing.comparing import FAULTS
from tests.fuzzing.sweep import check


def test_generated_queries_give_duckdbs_answer():
    results = list(map(check, range(300)))
    assert [result for result in results if result[2] in FAULTS] == []
    assert sum(outcome == "same" for _, _, outcome, _ in results) >= 0.8 * len(results)
