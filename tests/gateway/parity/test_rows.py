from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.parity.rows import boundaries, pair, same_rows

ROWS = st.lists(st.tuples(st.sampled_from([None, "a", "b"]), st.sampled_from([None, 0.0, 0.1, 1.0000005, 1e12])))
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


@seeded
@given(ROWS, st.randoms(use_true_random=False))
def test_order_and_rounding_do_not_matter_but_one_value_does(rows, chance):
    noisy = [(key, x and x * (1 + chance.uniform(-1e-12, 1e-12))) for key, x in chance.sample(rows, len(rows))]
    assert same_rows(rows, noisy)
    assert not same_rows([*rows, ("a", 0.1)], [*noisy, ("a", 0.1000001)])


@seeded
@given(ROWS, st.randoms(use_true_random=False))
def test_boundaries_are_where_both_orders_have_had_the_same_rows(rows, chance):
    shuffled = chance.sample(rows, len(rows))
    expected = {
        at for at in range(len(rows)) if sorted(map(repr, rows[: at + 1])) == sorted(map(repr, shuffled[: at + 1]))
    }
    assert boundaries(pair(rows, shuffled)) == expected
