import hashlib
import json
import shutil

import pytest

from gateway.extractors import discover_bundles, load_bundle
from tests.support.trading import FINGERPRINT, fill, plan_file, tamper


def edit_manifest(root, **changes):
    path = root / FINGERPRINT / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def replace_plan_and_hash(root, content):
    plan_file(root).write_bytes(content)
    edit_manifest(root, plan_sha256=hashlib.sha256(content).hexdigest())


@pytest.mark.parametrize(
    ("damage", "code"),
    [
        (lambda root: (root / FINGERPRINT / "manifest.json").unlink(), "manifest_missing"),
        (lambda root: (root / FINGERPRINT / "manifest.json").write_bytes(b"\xff{"), "manifest_unreadable"),
        (lambda root: edit_manifest(root, created_at="x" * 6_000_000), "manifest_unreadable"),
        (lambda root: edit_manifest(root, plan_filename="../plan.json"), "manifest_unreadable"),
        (lambda root: edit_manifest(root, module_filename="run.py"), "manifest_unreadable"),
        (lambda root: edit_manifest(root, format_version=2), "manifest_unreadable"),
        (lambda root: edit_manifest(root, fingerprint="0" * 64), "fingerprint_mismatch"),
        (lambda root: edit_manifest(root, event_types=["order"]), "event_types_mismatch"),
        (lambda root: plan_file(root).unlink(), "module_not_found"),
        (tamper, "plan_hash_mismatch"),
        (lambda root: replace_plan_and_hash(root, b"raise SystemExit"), "import_failed"),
        (lambda root: replace_plan_and_hash(root, b'{"plans": [' + b"[" * 100_000), "import_failed"),
    ],
)
def test_discovery_rejects_a_damaged_bundle(built, damage, code):
    damage(built)
    found = discover_bundles(built, expected_fingerprint=FINGERPRINT)
    assert (found.registry, [failure.code for failure in found.failures]) == ({}, [code])


def test_a_bundle_cannot_be_relabelled_with_another_fingerprint(built):
    edit_manifest(built, fingerprint="0" * 64)
    assert load_bundle(built / FINGERPRINT, expected_fingerprint="0" * 64).code == "plan_hash_mismatch"


def test_code_in_a_bundle_is_not_run(built):
    (built / FINGERPRINT / "__init__.py").write_text("raise SystemExit")
    bundle = load_bundle(built / FINGERPRINT, expected_fingerprint=FINGERPRINT, expected_event_types=["fill"])
    assert bundle.extractor(fill(), None).nodes[0].entity_name == "Fill"
    lacking = load_bundle(built / FINGERPRINT, expected_fingerprint=FINGERPRINT, expected_event_types=["quote"])
    assert lacking.code == "event_types_mismatch"


def test_two_claims_on_an_event_type_cancel_out_but_a_staging_leftover_is_no_claim(built):
    shutil.copytree(built / FINGERPRINT, built / ".staging")
    assert sorted(discover_bundles(built, expected_fingerprint=FINGERPRINT).registry) == ["fill", "order"]
    (built / ".staging").rename(built / "copy")
    found = discover_bundles(built, expected_fingerprint=FINGERPRINT, event_type_allowlist=["fill"])
    assert (found.registry, [failure.code for failure in found.failures]) == ({}, ["event_type_collision"] * 2)


def test_an_absent_root(tmp_path):
    [failure] = discover_bundles(tmp_path / "absent", expected_fingerprint=FINGERPRINT).failures
    assert failure.code == "manifest_missing"
