from tests.fuzzing.functions import cases, check


def test_the_sweep_compares_a_scalar_an_aggregate_and_their_constant_forms():
    outcomes = [check(case)[2] for case in cases(["sqrt", "left", "kurtosis_pop"])]
    assert outcomes == ["same"] * 3
