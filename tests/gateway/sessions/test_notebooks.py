import pytest

import gateway
from tests.support.notebooks import ROW_ORDER, check, market, notebooks

NOTEBOOKS = list(notebooks())


@pytest.mark.parametrize("engine", ["embedded", "reference"])
@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda notebook: notebook.name)
def test_every_step_gives_duckdbs_answer(notebook, engine):
    with gateway.session(market(), engine=engine, policy="hybrid", row_order=ROW_ORDER) as con:
        check(notebook, con)
