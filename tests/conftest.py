import os
import signal
from dataclasses import dataclass

import pytest

pytest_plugins = ["tests.support.bigquery_fixtures"]


@pytest.fixture(autouse=True, scope="session")
def _no_personal_settings():
    """A developer's own target must never be billed by a test."""
    with pytest.MonkeyPatch.context() as patch:
        from gateway.core import settings

        for name in settings.Settings.__struct_fields__:
            patch.delenv(f"DUCKBQ_{name.upper()}", raising=False)
        yield


@pytest.fixture(autouse=True, scope="session")
def _ctrl_c_is_heard():
    """A shell has what it starts in the background ignore Ctrl-C, which some tests press."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def duckbq(capsys):
    """Runs the command line in this process: `duckbq("query", sql).code`."""
    from gateway.cli import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([os.fspath(each) if isinstance(each, os.PathLike) else str(each) for each in arguments])
        return Outcome(stopped.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def market_folder(tmp_path_factory):
    """The demo's tables, as Parquet files. Shared, so tests must not change it."""
    from pyarrow import parquet

    from gateway.demo import market_tables

    folder = tmp_path_factory.mktemp("market")
    for name, table in market_tables().items():
        parquet.write_table(table, folder / f"{name}.parquet")
    return folder
