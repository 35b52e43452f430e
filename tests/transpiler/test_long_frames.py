"""A row of BigQuery holds 100 MB, so no group or long frame may become an array."""

import re

import pytest

from gateway.parity import read_cases
from parity_fixtures import CASES, schemas
from transpiler import Transpiler


@pytest.mark.parametrize("zone", ["UTC", "America/New_York"])
@pytest.mark.parametrize("case", read_cases(CASES / "time_long_frames.sql"), ids=lambda case: case.name)
def test_the_input_is_read_once_and_never_gathered(case, zone):
    query = Transpiler(schemas(), "research", time_zone=zone).transpile(case.sql, encode=True)
    assert len(query.scans) == 1
    assert query.sql.count("ARRAY_AGG(") == len(re.findall(r"LIMIT 1\)\[", query.sql))
    assert all(len(re.findall(rf"\b{name}\b", query.sql)) == 2 for name in re.findall(r"(\w+) AS \(\n", query.sql))
