"""`duckbq extractors`: compile, publish, sync, run and revalidate."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import gateway
from gateway.cli.common import Json, On, note
from gateway.cli.queries import MaxBytes
from gateway.cli.reports import Html, JUnit, Output
from gateway.core.documents import read_text, replacing
from gateway.core.errors import BadInputError
from gateway.render.progress import progress

if TYPE_CHECKING:
    from gateway.extractors import DiscoveryResult
    from gateway.extractors.events import EventSource

app = typer.Typer(help="Compile, publish, sync, run and revalidate extractors.", no_args_is_help=True)

BundlesRoot = Annotated[Path, typer.Option(metavar="FOLDER", help="The folder that holds the bundles.")]
Mirror = Annotated[str, typer.Option("--on", metavar="TARGET", help="A .duckdb file or bigquery://project/dataset.")]
MirrorTable = Annotated[str, typer.Option(metavar="NAME", help="The mirror table.")]
Fingerprints = Annotated[
    list[str] | None, typer.Option("--fingerprint", metavar="SHA256", help="Only this bundle. May be repeated.")
]


@app.command("compile")
def compile_recipe(
    recipe: Annotated[Path, typer.Argument(help="A TOML file that names the ontology, binding, samples and plans.")],
    bundles_root: BundlesRoot,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Writes the plans that the recipe lacks.")] = None,
    max_attempts: Annotated[int, typer.Option(min=1, help="How often to ask the model for one plan.")] = 5,
    as_json: Json = False,
    junit: JUnit = False,
    html: Html = False,
) -> None:
    """Check each event type's plan on the samples, and write the bundle."""
    from gateway.extractors import Recipe
    from gateway.extractors.recipe import RecipeReport

    output = Output(as_json, junit, html)
    loaded = Recipe(recipe)
    with progress("Compiling"):
        attempts = dict(loaded.compile(bundles_root, model=model, max_attempts=max_attempts))
    for discarded in filter(None, (results[-1].discarded for results in attempts.values())):
        note(f"Replaced a bundle that failed to load: {discarded.code}: {discarded.detail}")
    output.finish(RecipeReport(loaded.fingerprint, attempts))


@app.command()
def publish(
    bundles_root: BundlesRoot,
    on: Mirror,
    table: MirrorTable = "compiled_bundles",
    fingerprints: Fingerprints = None,
    as_json: Json = False,
    junit: JUnit = False,
    html: Html = False,
) -> None:
    """Write the bundles that load to the mirror table, creating it if need be."""
    from gateway.extractors import open_store, publish_bundles_to_bq
    from gateway.extractors.bundles import bundle_directories

    output = Output(as_json, junit, html)
    if not bundle_directories(bundles_root):
        raise BadInputError(f"There are no bundles under {bundles_root}.")
    store = open_store(on, table)
    with progress("Publishing"):
        store.ensure_table()
        result = publish_bundles_to_bq(bundle_root=bundles_root, store=store, bundle_fingerprint_allowlist=fingerprints)
    output.finish(result)


@app.command()
def sync(
    bundles_root: BundlesRoot,
    on: Mirror,
    table: MirrorTable = "compiled_bundles",
    fingerprints: Fingerprints = None,
    as_json: Json = False,
    junit: JUnit = False,
    html: Html = False,
) -> None:
    """Fetch bundles from the mirror table. A bad one leaves its local copy as it was."""
    from gateway.extractors import open_store, sync_bundles_from_bq

    output = Output(as_json, junit, html)
    store = open_store(on, table)
    with progress("Syncing"):
        result = sync_bundles_from_bq(store=store, dest_dir=bundles_root, bundle_fingerprint_allowlist=fingerprints)
    output.finish(result)


@app.command()
def run(
    recipe: Annotated[Path, typer.Argument(help="Gives the graph, the bundle's fingerprint and the fallbacks.")],
    bundles_root: BundlesRoot,
    on: Annotated[
        str, typer.Option(metavar="TARGET", help="Where the graph's tables are: a .duckdb file or BigQuery.")
    ],
    events_jsonl: Annotated[Path | None, typer.Option(metavar="FILE", help="Events, in JSON Lines or Parquet.")] = None,
    events_table: Annotated[str | None, typer.Option(metavar="NAME", help="A table of events.")] = None,
    events_on: Annotated[str | None, typer.Option(metavar="TARGET", help="Where that table is, if not --on.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Only events with this timestamp or later.")] = None,
    allow_external_endpoints: Annotated[
        bool,
        typer.Option("--allow-external-endpoints", help="Edges may point to nodes of earlier runs, as with --since."),
    ] = False,
    per_session: Annotated[bool, typer.Option("--per-session", help="Each session has rows of its own.")] = False,
    max_bytes: MaxBytes = None,
    as_json: Json = False,
    junit: JUnit = False,
    html: Html = False,
) -> None:
    """Apply the bundle to stored events and merge the graph into its tables. Exit 1 if data was left out."""
    from gateway.extractors import Recipe, read_table
    from gateway.extractors.events import as_instant, events_since
    from gateway.extractors.running import run_bundle

    output = Output(as_json, junit, html)
    if (events_jsonl is None) == (events_table is None) or (events_on and events_jsonl):
        raise BadInputError("Give either --events-jsonl, or --events-table and perhaps --events-on.")
    start = None if since is None else as_instant(since, "--since")
    loaded = Recipe(recipe)
    bundle, references = _deployed(bundles_root, loaded.fingerprint), loaded.load_references()
    covered = {*bundle.registry, *(references.extractors if references else ())}
    if missing := sorted(set(loaded.fingerprint_inputs["event_allowlist"]) - covered):
        raise BadInputError(f"The bundle has no plan for {', '.join(missing)}. Compile the recipe again.")
    with ExitStack() as stack:
        tables = stack.enter_context(gateway.connect(on, create=on.endswith(".duckdb"), max_bytes=max_bytes))
        events: EventSource = events_since(events_jsonl, start) if start else events_jsonl
        if events_table is not None:
            source = stack.enter_context(gateway.connect(events_on, max_bytes=max_bytes)) if events_on else tables
            events = read_table(source, events_table, since=start)
        report = run_bundle(
            events=events,
            bundle=bundle,
            resolved_graph=loaded.load_graph(),
            on=tables,
            fallback_extractors=references.extractors if references else None,
            allow_external_endpoints=allow_external_endpoints or start is not None,
            per_session=per_session,
        )
    output.finish(report)


@app.command()
def revalidate(
    bundles_root: BundlesRoot,
    reference_extractors_module: Annotated[
        str, typer.Option(metavar="MODULE", help="A dotted name or a .py file with EXTRACTORS and RESOLVED_GRAPH.")
    ],
    events_jsonl: Annotated[Path | None, typer.Option(metavar="FILE", help="Events, one JSON object a line.")] = None,
    events_bq_query_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="GoogleSQL that returns one STRING column, event_json.")
    ] = None,
    events_table: Annotated[str | None, typer.Option(metavar="NAME", help="A table of events in --on.")] = None,
    bq_project: Annotated[str | None, typer.Option(metavar="ID", help="The project that runs the query.")] = None,
    bq_location: Annotated[str | None, typer.Option(metavar="NAME", help="By default, where its tables are.")] = None,
    on: On = None,
    fingerprint: Annotated[str | None, typer.Option(metavar="SHA256", help="Which bundle, if several.")] = None,
    thresholds_json: Annotated[Path | None, typer.Option(metavar="FILE", help="Limits on the rates.")] = None,
    report_out: Annotated[Path | None, typer.Option(metavar="FILE", help="Where to write the JSON report.")] = None,
    as_json: Json = False,
    junit: JUnit = False,
    html: Html = False,
) -> None:
    """Compare the bundle with the reference extractors on real events. Exit 1 if a limit is passed or none ran."""
    from gateway import extractors

    output = Output(as_json, junit, html)
    if sum(source is not None for source in (events_jsonl, events_bq_query_file, events_table)) != 1:
        raise BadInputError("Give exactly one of --events-jsonl, --events-bq-query-file and --events-table.")
    if bq_project and on:
        raise BadInputError("Give --bq-project or --on, not both.")
    if events_bq_query_file and not (bq_project or on):
        raise BadInputError("--events-bq-query-file needs --bq-project, the project that runs the query.")
    inputs = (events_jsonl, events_bq_query_file, thresholds_json, Path(reference_extractors_module))
    if report_out and report_out.resolve() in [path.resolve() for path in inputs if path]:
        raise BadInputError(f"--report-out would overwrite the input {report_out}.")
    thresholds = extractors.load_thresholds(thresholds_json) if thresholds_json else None
    compiled = _deployed(bundles_root, fingerprint).registry
    references = extractors.load_references(reference_extractors_module)
    target = f"bigquery://{bq_project}" if bq_project else on
    with ExitStack() as stack:
        draft = stack.enter_context(replacing(report_out)) if report_out else None  # a bad path fails before the work
        report = extractors.revalidate_compiled_extractors(
            events=events_jsonl or stack.enter_context(_query(target, bq_location, events_bq_query_file, events_table)),
            compiled_extractors=compiled,
            reference_extractors=references.extractors,
            resolved_graph=references.resolved_graph,
            spec=references.spec,
        )
        check = extractors.check_thresholds(report, thresholds or extractors.RevalidationThresholds())
        if draft:
            document = {key: value for key, value in check.to_dict().items() if key != "ok"}
            draft.write_text(json.dumps(document, indent=2, sort_keys=True) + "\n", encoding="utf-8")
    output.finish(check)


def _deployed(root: Path, fingerprint: str | None) -> DiscoveryResult:
    from gateway.extractors import discover_bundles

    found = discover_bundles(root, expected_fingerprint=fingerprint)
    fingerprints = sorted({bundle.manifest.fingerprint for bundle in found.loaded})
    if len(fingerprints) > 1:
        raise BadInputError(f"{root} holds several fingerprints. Choose with --fingerprint: {', '.join(fingerprints)}")
    for failure in found.failures:
        # Once a fingerprint is chosen and loads, other bundles under the root are not this run's concern.
        concerns_us = failure.bundle_dir.name == fingerprint or failure.code == "event_type_collision"
        if concerns_us or not fingerprint or (not fingerprints and failure.code != "fingerprint_mismatch"):
            raise BadInputError(f"{failure.bundle_dir}: {failure.code}: {failure.detail}.")
    if not fingerprints:
        which = f" with the fingerprint {fingerprint}" if fingerprint else ""
        raise BadInputError(f"There is no bundle under {root}{which}.")
    return found


@contextmanager
def _query(target: str | None, location: str | None, file: Path | None, table: str | None) -> Iterator[EventSource]:
    from gateway.extractors import read_table

    sql = read_text(file) if file else ""
    with gateway.connect(target, location=location) as connection:
        try:
            if table is not None:
                yield read_table(connection, table)
                return
            result = connection.native(sql)
            if result.schema.names != ["event_json"]:
                raise BadInputError(f"{file} must return one column, event_json, and returns {result.schema.names}.")
            yield result
        except (gateway.TranspilationError, gateway.OverCapError) as error:  # their exit 1 would read as a threshold
            raise BadInputError(f"{file or table}: {error}") from None
