import tempfile

import pytest

import gateway
from gateway.core.documents import temporary_folder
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
