import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import gateway
from gateway.core.documents import spill_place, temporary_folder
from gateway.extractors.install import install_bundle, locked_root


@pytest.mark.parametrize("work", [temporary_folder, lambda: gateway.connect({})])
def test_a_temporary_folder_that_cannot_be_made_is_named(tmp_path, monkeypatch, work):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(gateway.BadInputError, match="TMPDIR"):
        work()


@pytest.mark.parametrize(
    "work", [lambda root: locked_root(root).__enter__(), lambda root: install_bundle(root, "f", {})]
)
def test_a_root_of_bundles_that_cannot_be_made_is_named(tmp_path, work):
    (tmp_path / "taken").touch()
    with pytest.raises(gateway.BadInputError, match=r"Cannot write .*taken"):
        work(tmp_path / "taken" / "bundles")


@pytest.mark.parametrize("target", ["x" * 300, {"t": "x" * 300}], ids=["target", "table"])
def test_a_path_that_the_system_refuses_is_named(target):
    with pytest.raises(gateway.BadInputError, match=r"xxx.*too long"):
        gateway.connect(target).query("FROM t")


def test_killed_processes_leave_no_folder_each(tmp_path):
    program = (
        "import gateway, os; gateway.connect({}).query('SELECT 1').to_arrow(); kept = gateway.connect({}); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", program], env={**os.environ, "TMPDIR": str(tmp_path)}, check=True)
    assert [each.name for each in tmp_path.rglob("*")] == [f"duckbq-of-{os.geteuid()}"]


@pytest.mark.parametrize("taken_by", [Path.touch, lambda path: (path.mkdir(), path.chmod(0o777))])
def test_rows_spill_only_where_no_one_else_can_read(tmp_path, monkeypatch, taken_by):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    taken_by(tmp_path / f"duckbq-of-{os.geteuid()}")
    place = Path(spill_place())
    assert (place.parent, place.stat().st_mode & 0o777) == (tmp_path, 0o700)
