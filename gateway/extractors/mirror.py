"""Publish and sync: moving bundles between a folder and a mirror table."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from os import PathLike
from pathlib import Path, PureWindowsPath
from typing import Protocol

from gateway.extractors.bundles import (
    MANIFEST_FILENAME,
    SHA256_PATTERN,
    LoadedBundle,
    LoadFailure,
    Manifest,
    bundle_directories,
    load_bundle,
    unpack_bundle,
)
from gateway.extractors.install import install_bundle, locked_root
from gateway.render.report import Report

MIRROR_FORMAT_VERSION = 1


@dataclass(frozen=True)
class BundleRow:
    """One file of one bundle. `event_types` is there for people's queries; sync goes by the manifest."""

    bundle_fingerprint: str
    bundle_path: str
    file_content: bytes
    event_types: tuple[str, ...]
    published_at: datetime
    format_version: int = MIRROR_FORMAT_VERSION


class BundleStore(Protocol):
    """Where the mirror's rows are kept."""

    def fetch_rows(self, *, bundle_fingerprints: Iterable[str] | None = None) -> Iterable[BundleRow]:
        """The rows of these fingerprints, or all rows."""

    def publish_rows(self, rows: Sequence[BundleRow]) -> int:
        """In one atomic step, make these the only rows of their fingerprints. Returns their number."""


@dataclass(frozen=True)
class MirrorFailure:
    """Why one bundle was not published or synced."""

    code: str
    detail: str
    bundle_fingerprint: str | None = None
    bundle_path: str | None = None


class _Moved(Report):
    """It is `ok` if some bundle was moved, and none was refused."""

    failures: tuple[MirrorFailure, ...]

    def _moved(self) -> tuple[str, ...]:
        raise NotImplementedError

    @property
    def ok(self) -> bool:
        return bool(self._moved()) and not self.failures

    @property
    def summary(self) -> str:
        refused = [": ".join(filter(None, (each.code, each.bundle_fingerprint, each.detail))) for each in self.failures]
        return "\n".join([*refused, *(f"{self.subject} {each}" for each in self._moved() or ["no bundle."])])


@dataclass(frozen=True, repr=False)
class PublishResult(_Moved):
    """`skipped_fingerprints` are those outside the allowlist."""

    subject = "Published"

    published_fingerprints: tuple[str, ...]
    skipped_fingerprints: tuple[str, ...]
    failures: tuple[MirrorFailure, ...]
    rows_written: int

    def _moved(self) -> tuple[str, ...]:
        return self.published_fingerprints


@dataclass(frozen=True, repr=False)
class SyncResult(_Moved):
    """`skipped_fingerprints` are those rejected; their local copies are untouched."""

    subject = "Synced"

    synced_fingerprints: tuple[str, ...]
    skipped_fingerprints: tuple[str, ...]
    failures: tuple[MirrorFailure, ...]
    dest_dir: Path

    def _moved(self) -> tuple[str, ...]:
        return self.synced_fingerprints


def publish_bundles_to_bq(
    *,
    bundle_root: str | PathLike[str],
    store: BundleStore,
    bundle_fingerprint_allowlist: Iterable[str] | None = None,
) -> PublishResult:
    """Write every bundle that loads to the mirror, all in one atomic step. Errors of the store are raised."""
    root, allowed = Path(bundle_root), _as_set(bundle_fingerprint_allowlist)
    if not root.is_dir():
        return PublishResult((), (), (MirrorFailure("bundle_root_missing", f"{root} is not a directory"),), 0)
    failures, skipped = [], []
    claims: dict[str, list[LoadedBundle | LoadFailure]] = defaultdict(list)
    for directory in bundle_directories(root):
        bundle = load_bundle(directory, expected_fingerprint=None)
        if isinstance(bundle, LoadFailure) and bundle.code in ("manifest_missing", "manifest_unreadable"):
            failures.append(MirrorFailure(bundle.code, f"{directory}: {bundle.detail}"))
        else:
            claims[Manifest.from_json((directory / MANIFEST_FILENAME).read_bytes()).fingerprint].append(bundle)
    for fingerprint in sorted((allowed or set()) - set(claims)):
        failures.append(MirrorFailure("fingerprint_not_in_root", f"no bundle under {root} has it", fingerprint))

    ready = {}
    for fingerprint, (bundle, *rivals) in sorted(claims.items()):
        if allowed is not None and fingerprint not in allowed:
            skipped.append(fingerprint)
        elif rivals:
            places = " and ".join(str(claim.bundle_dir) for claim in (bundle, *rivals))
            failures.append(MirrorFailure("duplicate_fingerprint", f"declared by {places}", fingerprint))
        elif isinstance(bundle, LoadFailure):
            failures.append(_load_failed(bundle, fingerprint))
        else:
            ready[fingerprint] = bundle
    written = store.publish_rows(_rows_to_publish(ready, store)) if ready else 0
    return PublishResult(tuple(ready), tuple(skipped), tuple(failures), written)


def sync_bundles_from_bq(
    *,
    store: BundleStore,
    dest_dir: str | PathLike[str],
    bundle_fingerprint_allowlist: Iterable[str] | None = None,
) -> SyncResult:
    """Stage, check and swap in each of the mirror's bundles. One bad bundle does not stop the others."""
    destination, allowed = Path(dest_dir), _as_set(bundle_fingerprint_allowlist)
    synced, skipped = [], []
    # Fetching under the lock keeps a slow sync from putting older rows over a quicker one's.
    with locked_root(destination):
        groups, failures = _fetch(store, allowed)
        malformed = {failure.bundle_fingerprint for failure in failures}
        for fingerprint in sorted((allowed or set()) - set(groups) - malformed):
            failures.append(MirrorFailure("fingerprint_not_in_table", "the mirror has no rows for it", fingerprint))
        for fingerprint, rows in sorted(groups.items()):
            if not (problems := _row_problems(fingerprint, rows)):
                bundle = install_bundle(destination, fingerprint, _files(rows))
                if isinstance(bundle, LoadedBundle):
                    synced.append(fingerprint)
                    continue
                problems = [_load_failed(bundle, fingerprint)]
            skipped.append(fingerprint)
            failures += problems
    return SyncResult(tuple(synced), tuple(skipped), tuple(failures), destination)


def _rows_to_publish(bundles: dict[str, LoadedBundle], store: BundleStore) -> list[BundleRow]:
    mirrored, _ = _fetch(store, set(bundles))
    now = datetime.now(UTC)
    rows = []
    for fingerprint, bundle in bundles.items():
        files, plans = bundle.files, bundle.plans
        current = unpack_bundle(_files(mirrored.get(fingerprint, [])), expected_fingerprint=fingerprint)
        if isinstance(current, LoadedBundle) and current.plans.keys() - plans.keys():
            plans = current.plans | plans  # another host compiled other event types from the same inputs
            files = bundle.repacked(plans)
        rows += [BundleRow(fingerprint, name, content, tuple(sorted(plans)), now) for name, content in files.items()]
    return rows


def _fetch(store: BundleStore, wanted: set[str] | None) -> tuple[dict[str, list[BundleRow]], list[MirrorFailure]]:
    groups, failures = defaultdict(list), []
    for row in store.fetch_rows(bundle_fingerprints=None if wanted is None else sorted(wanted)):
        if problem := _malformation(row):
            names = (name if isinstance(name, str) else None for name in (row.bundle_fingerprint, row.bundle_path))
            failures.append(MirrorFailure("malformed_row", problem, *names))
        elif wanted is None or row.bundle_fingerprint in wanted:
            groups[row.bundle_fingerprint].append(row)
    return groups, failures


def _malformation(row: BundleRow) -> str | None:
    for column, kind in (("bundle_fingerprint", str), ("bundle_path", str), ("file_content", bytes)):
        if not isinstance(value := getattr(row, column), kind):
            return f"{column} is {type(value).__name__}, not {kind.__name__}"
    if not re.match(SHA256_PATTERN, row.bundle_fingerprint):
        return "bundle_fingerprint is not 64 lower-case hex digits"
    if row.format_version != MIRROR_FORMAT_VERSION:
        return f"format_version is {row.format_version!r}, and this duckbq reads {MIRROR_FORMAT_VERSION}"
    return None


def _row_problems(fingerprint: str, rows: list[BundleRow]) -> list[MirrorFailure]:
    """Why these rows must not be written to disk. Only the manifest and the plan that it names ever are."""
    failure = partial(MirrorFailure, bundle_fingerprint=fingerprint)
    counts = Counter(row.bundle_path for row in rows)
    if repeated := [path for path, count in counts.items() if count > 1]:
        return [failure("duplicate_row", f"{counts[path]} rows have {path!r}", bundle_path=path) for path in repeated]
    files = _files(rows)
    if MANIFEST_FILENAME not in files:
        return [failure("manifest_row_missing", "no row holds the manifest", bundle_path=MANIFEST_FILENAME)]
    try:
        plan_filename = Manifest.from_json(files[MANIFEST_FILENAME]).plan_filename
    except ValueError as error:
        return [failure("manifest_row_unreadable", str(error), bundle_path=MANIFEST_FILENAME)]
    if strays := sorted(files.keys() - {MANIFEST_FILENAME, plan_filename}):
        return [
            failure("invalid_bundle_path", f"{path!r} is not a path inside the bundle", bundle_path=path)
            if _escapes(path)
            else failure("unexpected_file", f"the manifest does not name {path!r}", bundle_path=path)
            for path in strays
        ]
    if plan_filename not in files:
        return [failure("module_row_missing", f"no row holds the plan, {plan_filename}", bundle_path=plan_filename)]
    return []


def _escapes(path: str) -> bool:
    return not path or bool(PureWindowsPath(path).anchor) or ".." in path.split("/") or "\\" in path or "\0" in path


def _files(rows: Iterable[BundleRow]) -> dict[str, bytes]:
    return {row.bundle_path: row.file_content for row in rows}


def _load_failed(failure: LoadFailure, fingerprint: str) -> MirrorFailure:
    return MirrorFailure("bundle_load_failed", f"{failure.code}: {failure.detail}", fingerprint)


def _as_set(fingerprints: Iterable[str] | None) -> set[str] | None:
    if isinstance(fingerprints, str):
        return {fingerprints}
    return None if fingerprints is None else set(fingerprints)
