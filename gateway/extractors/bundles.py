"""Bundles: a manifest, and the file of plans whose hash it holds. Loading one runs nothing that is in it."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from gateway.extractors.interpreter import PlanExtractor
from gateway.extractors.plan import ExtractorPlan, parse_plan
from gateway.extractors.results import Event, StructuredExtractionResult

MANIFEST_FILENAME = "manifest.json"
MAX_FILE_BYTES = 5_000_000
SHA256_PATTERN = r"\A[0-9a-f]{64}\Z"
_READ_ATTEMPTS = 10  # a sync may swap the bundle between our reading its manifest and its plan

_Sha256 = Annotated[str, msgspec.Meta(pattern=SHA256_PATTERN)]
_Text = Annotated[str, msgspec.Meta(min_length=1)]


class Manifest(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What `manifest.json` holds."""

    format_version: Literal[1]
    fingerprint: _Sha256
    event_types: Annotated[tuple[_Text, ...], msgspec.Meta(min_length=1)]
    plan_filename: Annotated[str, msgspec.Meta(pattern=r"\Aplan-[0-9a-f]{16}\.json\Z")]
    plan_sha256: _Sha256
    compiler_package_version: _Text
    template_version: _Text
    transcript_builder_version: _Text
    created_at: _Text

    def __post_init__(self) -> None:
        if len(set(self.event_types)) < len(self.event_types):
            raise ValueError("event_types has a repeat")

    def to_json(self) -> str:
        return _document(msgspec.structs.asdict(self)).decode()

    @classmethod
    def from_json(cls, text: str | bytes) -> Manifest:
        """Raises `ValueError` on anything but a well-formed manifest."""
        return msgspec.json.decode(text, type=cls)


class _PlanFile(msgspec.Struct, forbid_unknown_fields=True):
    fingerprint: str  # under the hash, so that plans cannot be passed off as another fingerprint's
    plans: list[msgspec.Raw]


@dataclass(frozen=True)
class LoadedBundle:
    """A bundle that passed every check. `files` are the very bytes that were checked."""

    bundle_dir: Path
    manifest: Manifest
    extractors: Mapping[str, PlanExtractor]
    files: Mapping[str, bytes] = field(repr=False)

    @property
    def plans(self) -> dict[str, ExtractorPlan]:
        return {event_type: extractor.plan for event_type, extractor in self.extractors.items()}

    def holds(self, plan: ExtractorPlan) -> bool:
        held = self.plans.get(plan.event_type)
        return held is not None and held.model_dump_json() == plan.model_dump_json()  # to Python, 1 equals true

    def repacked(self, plans: Mapping[str, ExtractorPlan]) -> dict[str, bytes]:
        """The files of a bundle like this one, with other plans."""
        manifest = self.manifest
        return pack_bundle(
            plans,
            fingerprint=manifest.fingerprint,
            compiler_package_version=manifest.compiler_package_version,
            template_version=manifest.template_version,
            transcript_builder_version=manifest.transcript_builder_version,
            created_at=manifest.created_at,
        )

    def extractor(self, event: Event, spec: Any = None) -> StructuredExtractionResult:
        """Run the plan for the event's type. Another type gives an empty result."""
        first = self.extractors[self.manifest.event_types[0]]
        return self.extractors.get(event.get("event_type", ""), first)(event, spec)


@dataclass(frozen=True)
class LoadFailure:
    """Why a directory is no usable bundle."""

    bundle_dir: Path
    code: str
    detail: str


@dataclass(frozen=True)
class DiscoveryResult:
    """The extractors under a root by event type, the bundles they came from, and what was rejected."""

    registry: dict[str, PlanExtractor]
    loaded: tuple[LoadedBundle, ...]
    failures: tuple[LoadFailure, ...]


def pack_bundle(
    plans: Mapping[str, ExtractorPlan],
    *,
    fingerprint: str,
    compiler_package_version: str,
    template_version: str,
    transcript_builder_version: str,
    created_at: str | None = None,
) -> dict[str, bytes]:
    """The files of the bundle that holds these plans, by name."""
    event_types = tuple(sorted(plans))
    content = _document({"fingerprint": fingerprint, "plans": [plans[name].to_dict() for name in event_types]})
    digest = hashlib.sha256(content).hexdigest()
    manifest = Manifest(
        format_version=1,
        fingerprint=fingerprint,
        event_types=event_types,
        plan_filename=f"plan-{digest[:16]}.json",  # a new plan can lie beside the old until the manifest turns to it
        plan_sha256=digest,
        compiler_package_version=compiler_package_version,
        template_version=template_version,
        transcript_builder_version=transcript_builder_version,
        created_at=created_at or datetime.now(UTC).isoformat(),
    )
    return {MANIFEST_FILENAME: manifest.to_json().encode(), manifest.plan_filename: content}


def load_bundle(
    bundle_dir: str | PathLike[str],
    *,
    expected_fingerprint: str | None,
    expected_event_types: Iterable[str] | None = None,
) -> LoadedBundle | LoadFailure:
    """Check a bundle and build its extractors. `expected_fingerprint=None` takes the manifest's word for it."""
    directory = Path(bundle_dir)
    for _ in range(_READ_ATTEMPTS):
        bundle = _load(directory, partial(_read_file, directory), expected_fingerprint)
        if isinstance(bundle, LoadedBundle) or bundle.code != "module_not_found":
            break
    if isinstance(bundle, LoadedBundle) and (missing := set(expected_event_types or ()) - set(bundle.extractors)):
        return LoadFailure(directory, "event_types_mismatch", f"it has no plan for {sorted(missing)}")
    return bundle


def unpack_bundle(files: Mapping[str, bytes], *, expected_fingerprint: str) -> LoadedBundle | LoadFailure:
    """`load_bundle` for files held in memory."""
    return _load(Path(expected_fingerprint), files.get, expected_fingerprint)


def bundle_directories(root: Path) -> list[Path]:
    """The directories that count as bundles. Hidden ones, such as an interrupted sync's, do not."""
    return sorted(child for child in root.iterdir() if child.is_dir() and not child.name.startswith("."))


def discover_bundles(
    parent_dir: str | PathLike[str],
    *,
    expected_fingerprint: str | None,
    event_type_allowlist: Iterable[str] | None = None,
) -> DiscoveryResult:
    """Load every bundle under a root. An event type that two bundles claim is registered for neither."""
    root = Path(parent_dir)
    try:
        results = [load_bundle(child, expected_fingerprint=expected_fingerprint) for child in bundle_directories(root)]
    except OSError as error:
        return DiscoveryResult({}, (), (LoadFailure(root, "manifest_missing", f"no bundle root: {error.strerror}"),))
    loaded = tuple(result for result in results if isinstance(result, LoadedBundle))
    failures = [result for result in results if isinstance(result, LoadFailure)]
    claims = Counter(event_type for bundle in loaded for event_type in bundle.extractors)
    wanted = set(claims if event_type_allowlist is None else event_type_allowlist)
    registry = {}
    for bundle in loaded:
        for event_type, extractor in bundle.extractors.items():
            if event_type in wanted and claims[event_type] == 1:
                registry[event_type] = extractor
            elif event_type in wanted:
                detail = f"{claims[event_type]} bundles claim {event_type!r}"
                failures.append(LoadFailure(bundle.bundle_dir, "event_type_collision", detail))
    return DiscoveryResult(registry, loaded, tuple(failures))


def _load(directory: Path, read: Callable[[str], bytes | None], fingerprint: str | None) -> LoadedBundle | LoadFailure:
    fail = partial(LoadFailure, directory)
    try:
        if (manifest_bytes := read(MANIFEST_FILENAME)) is None:
            return fail("manifest_missing", f"there is no {MANIFEST_FILENAME}")
        manifest = Manifest.from_json(manifest_bytes)
    except (OSError, ValueError) as error:
        return fail("manifest_unreadable", f"{MANIFEST_FILENAME}: {error}")
    if fingerprint not in (None, manifest.fingerprint):
        return fail("fingerprint_mismatch", f"it is {manifest.fingerprint}, not {fingerprint}")
    name = manifest.plan_filename
    try:
        if (content := read(name)) is None:
            return fail("module_not_found", f"there is no {name}")
        if hashlib.sha256(content).hexdigest() != manifest.plan_sha256:
            return fail("plan_hash_mismatch", f"{name} has changed since it was compiled")
        plan_file = msgspec.json.decode(content, type=_PlanFile)
        extractors = [PlanExtractor(parse_plan(bytes(plan))) for plan in plan_file.plans]
    except (OSError, ValueError, RecursionError) as error:
        return fail("import_failed", f"{name}: {error}")
    if plan_file.fingerprint != manifest.fingerprint:
        return fail("plan_hash_mismatch", f"{name} was compiled for another fingerprint than the manifest's")
    event_types = tuple(extractor.plan.event_type for extractor in extractors)
    if event_types != manifest.event_types:
        return fail("event_types_mismatch", f"the plans are for {list(event_types)}, unlike the manifest")
    files = {MANIFEST_FILENAME: manifest_bytes, name: content}
    return LoadedBundle(directory, manifest, dict(zip(event_types, extractors, strict=True)), files)


def _read_file(directory: Path, name: str) -> bytes | None:
    path = directory / name
    try:
        if not path.is_file():
            return None
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"a bundle's file is limited to {MAX_FILE_BYTES:,} bytes")
        return path.read_bytes()
    except FileNotFoundError:
        return None


def _document(data: object) -> bytes:
    return json.dumps(data, indent=2, sort_keys=True).encode() + b"\n"
