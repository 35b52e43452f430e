import pytest

from gateway.checks.graph import load_spec
from tests.gateway.checks.graph.builders import BINDING, ONTOLOGY


@pytest.fixture(scope="session")
def spec():
    return load_spec(ONTOLOGY, BINDING)
