"""Writing a bundle under a root so that a reader, or a kill at any moment, finds the old one or the new one."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from gateway.core.documents import make_folder, writing
from gateway.extractors.bundles import MANIFEST_FILENAME, LoadedBundle, LoadFailure, load_bundle

_STAGING = ".staging"


@contextmanager
def locked_root(root: Path) -> Iterator[None]:
    """Create the root and be its only writer. The system frees the lock if the process dies."""
    import fcntl  # POSIX only, and reading bundles does not need it

    make_folder(root)
    with ExitStack() as closing:
        with writing(root):
            fcntl.flock(closing.enter_context(_opened(root)), fcntl.LOCK_EX)
        yield


def install_bundle(root: Path, fingerprint: str, files: Mapping[str, bytes]) -> LoadedBundle | LoadFailure:
    """Stage the files, load them, and only then make them `root/fingerprint`. Call it inside `locked_root`."""
    staging, target = root / _STAGING, root / fingerprint
    shutil.rmtree(staging, ignore_errors=True)  # left by a writer that was killed
    try:
        with writing(target):
            staging.mkdir()
            for name, content in files.items():
                (staging / name).write_bytes(content)
                _flush(staging / name)
            bundle = load_bundle(staging, expected_fingerprint=fingerprint)
            if isinstance(bundle, LoadedBundle):
                _swap(staging, target, bundle.manifest.plan_filename)
        return replace(bundle, bundle_dir=target)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def remove_bundle(root: Path, fingerprint: str) -> None:
    """Take a bundle away in one step. Call it inside `locked_root`."""
    shutil.rmtree(root / _STAGING, ignore_errors=True)
    with writing(root):
        shutil.rmtree((root / fingerprint).replace(root / _STAGING), ignore_errors=True)


def _swap(staging: Path, target: Path, plan_filename: str) -> None:
    if not target.exists():
        _flush(staging)
        os.replace(staging, target)
        _flush(target.parent)
        return
    # No portable call exchanges two directories. Plans are named by content, so the manifest's rename is the swap.
    for name in (plan_filename, MANIFEST_FILENAME):
        os.replace(staging / name, target / name)
        _flush(target)
    for plan in target.glob("plan-*.json"):
        if plan.name != plan_filename:
            plan.unlink()


def _flush(path: Path) -> None:
    with _opened(path) as descriptor:
        os.fsync(descriptor)


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
