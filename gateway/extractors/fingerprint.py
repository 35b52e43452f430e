"""The fingerprint: a hash of everything that a compiled extractor was made from."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from typing import Any

_SEPARATOR = b"\x1f"


def compute_fingerprint(
    *,
    ontology_text: str,
    binding_text: str,
    event_schema: Any,
    event_allowlist: Iterable[str],
    transcript_builder_version: str,
    content_serialization_rules: Any,
    extraction_rules: Any,
    template_version: str,
    compiler_package_version: str,
) -> str:
    """Return the SHA-256 of the inputs in hex. The order of the allowlist and of JSON keys does not count."""
    if isinstance(event_allowlist, str):
        raise TypeError("event_allowlist is a list of event types, not one string")
    inputs = {
        "ontology_text": ontology_text,
        "binding_text": binding_text,
        "event_schema": event_schema,
        "event_allowlist": sorted(event_allowlist),
        "transcript_builder_version": transcript_builder_version,
        "content_serialization_rules": content_serialization_rules,
        "extraction_rules": extraction_rules,
        "template_version": template_version,
        "compiler_package_version": compiler_package_version,
    }
    digest = hashlib.sha256()
    for name, value in inputs.items():
        digest.update(name.encode() + _SEPARATOR + _as_bytes(value) + _SEPARATOR)
    return digest.hexdigest()


def _as_bytes(value: object) -> bytes:
    if isinstance(value, bytes):
        return value
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True, separators=(",", ":"))
    return text.encode()
