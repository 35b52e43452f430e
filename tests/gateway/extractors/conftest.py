import shutil

import pytest

from gateway.extractors import DuckDBBundleStore
from tests.support.trading import RECIPE


@pytest.fixture(scope="session")
def _compiled_once(tmp_path_factory):
    root = tmp_path_factory.mktemp("compiled")
    assert all(attempts[-1].ok for _, attempts in RECIPE.compile(root))
    return root


@pytest.fixture
def built(_compiled_once, tmp_path):
    """A root that holds the example's bundle."""
    return shutil.copytree(_compiled_once, tmp_path / "built")


@pytest.fixture
def store(tmp_path):
    store = DuckDBBundleStore(tmp_path / "mirror.duckdb")
    store.ensure_table()
    return store
