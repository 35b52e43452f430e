"""`duckbq extractors`: compile, publish, sync and revalidate."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import gateway
from gateway.cli.common import Json, On, note
from gateway.cli.reports import Html, JUnit, Output
from gateway.core.documents import read_text, replacing
from gateway.core.errors import BadInputError
from gateway.render.progress import progress

if TYPE_CHECKING:
    from gateway.extractors import PlanExtractor
    from gateway.extractors.events import EventSource

app = typer.Typer(help="Compile, publish, sync and revalidate extractors.", no_args_is_help=True)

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
    compiled = _deployed_extractors(bundles_root, fingerprint)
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


def _deployed_extractors(root: Path, fingerprint: str | None) -> dict[str, PlanExtractor]:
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
    return found.registry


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
