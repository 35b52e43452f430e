"""Compiled extractors: compile, publish, sync, wire and revalidate. A bundle is data, never code."""

from gateway.extractors.batch_validation import DroppedField
from gateway.extractors.bundles import (
    DiscoveryResult,
    LoadedBundle,
    LoadFailure,
    Manifest,
    discover_bundles,
    load_bundle,
)
from gateway.extractors.compiler import CompileResult, SmokeTestReport, compile_extractor
from gateway.extractors.events import read_events, read_table
from gateway.extractors.fallback import FallbackError, FallbackOutcome, run_with_fallback
from gateway.extractors.fingerprint import compute_fingerprint
from gateway.extractors.interpreter import PlanBuildError, PlanExtractor
from gateway.extractors.manager import OntologyGraphManager
from gateway.extractors.mirror import (
    BundleRow,
    BundleStore,
    MirrorFailure,
    PublishResult,
    SyncResult,
    publish_bundles_to_bq,
    sync_bundles_from_bq,
)
from gateway.extractors.model_planning import (
    DETERMINISTIC_FAKE_MODEL,
    AttemptRecord,
    CompileMeasurement,
    RetryCompileResult,
    compile_with_llm,
    measure_compile,
)
from gateway.extractors.parity import ParityReport
from gateway.extractors.plan import ExtractorPlan, PlanParseError, parse_plan
from gateway.extractors.recipe import Recipe
from gateway.extractors.references import load_references
from gateway.extractors.registry import WrappedRegistry, build_runtime_extractor_registry
from gateway.extractors.results import StructuredExtractionResult
from gateway.extractors.revalidation import (
    EventTypeCounts,
    RevalidationReport,
    RevalidationThresholds,
    ThresholdCheckResult,
    check_thresholds,
    load_thresholds,
    revalidate_compiled_extractors,
)
from gateway.extractors.stores import BigQueryBundleStore, DuckDBBundleStore, open_store

__all__ = [
    "DETERMINISTIC_FAKE_MODEL",
    "AttemptRecord",
    "BigQueryBundleStore",
    "BundleRow",
    "BundleStore",
    "CompileMeasurement",
    "CompileResult",
    "DiscoveryResult",
    "DroppedField",
    "DuckDBBundleStore",
    "EventTypeCounts",
    "ExtractorPlan",
    "FallbackError",
    "FallbackOutcome",
    "LoadFailure",
    "LoadedBundle",
    "Manifest",
    "MirrorFailure",
    "OntologyGraphManager",
    "ParityReport",
    "PlanBuildError",
    "PlanExtractor",
    "PlanParseError",
    "PublishResult",
    "Recipe",
    "RetryCompileResult",
    "RevalidationReport",
    "RevalidationThresholds",
    "SmokeTestReport",
    "StructuredExtractionResult",
    "SyncResult",
    "ThresholdCheckResult",
    "WrappedRegistry",
    "build_runtime_extractor_registry",
    "check_thresholds",
    "compile_extractor",
    "compile_with_llm",
    "compute_fingerprint",
    "discover_bundles",
    "load_bundle",
    "load_references",
    "load_thresholds",
    "measure_compile",
    "open_store",
    "parse_plan",
    "publish_bundles_to_bq",
    "read_events",
    "read_table",
    "revalidate_compiled_extractors",
    "run_with_fallback",
    "sync_bundles_from_bq",
]
