"""Query and load jobs: https://cloud.google.com/bigquery/docs/reference/rest/v2/Job"""

import contextlib
import io
import math
import re
import threading
import traceback
import uuid
from collections import Counter
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from gateway.engines.bigquery.types import kind_of, leaves
from tests.support.bigquery_service import pruning, wire
from tests.support.bigquery_service.errors import ApiError
from tests.support.bigquery_service.scripts import Script
from tests.support.bigquery_service.tables import Table
from tests.support.bigquery_service.warehouse import address_of, reference

DAY_SECONDS = 24 * 3600


class Job:
    """Tests read `sql`, `labels`, `bytes_billed`, `reads`, `error` and `is_running`."""

    def __init__(self, service, project, resource, upload=None):
        self.service = service
        self.project = project
        self.created = service.warehouse.now()
        self.id = resource.get("jobReference", {}).get("jobId") or f"job_{uuid.uuid4().hex}"
        self.location = resource.get("jobReference", {}).get("location")
        self.configuration = resource["configuration"]
        self.options = self.configuration.get("query") or self.configuration["load"]
        self.sql = self.options.get("query", "")
        self.labels = self.configuration.get("labels", {})
        self.is_dry = bool(self.configuration.get("dryRun"))
        default = self.options.get("defaultDataset")
        self.default_dataset = default and (default.get("projectId", project), default["datasetId"])
        self.bytes_billed = self.bytes_processed = 0
        self.is_cache_hit = False
        self.reads = []
        """A `pruning.Read` for each reference to a table."""
        self.statement_type = self.result = self.destination = self.error = self.session = None
        self.done = threading.Event()
        self.is_placed = threading.Event()
        """Its location is known."""
        self._upload = upload
        self._changed_rows = Counter()
        self._stop = None
        self._on_cancel = []

    @property
    def is_running(self):
        return not self.done.is_set()

    @property
    def reference(self):
        return {"projectId": self.project, "jobId": self.id, "location": self.location or "US"}

    @property
    def figures(self):
        """What both a job's statistics and the reply of `jobs.query` have."""
        figures = {"cacheHit": self.is_cache_hit, "sessionInfo": self.session and {"sessionId": self.session}}
        if not any(read.table.resource.get("hasRowPolicy") for read in self.reads):
            figures |= {"totalBytesProcessed": str(self.bytes_processed), "totalBytesBilled": str(self.bytes_billed)}
        if self._changed_rows and self.statement_type != "SCRIPT":
            figures["dmlStats"] = {f"{verb}RowCount": str(count) for verb, count in self._changed_rows.items()}
        return {key: value for key, value in figures.items() if value is not None}

    @property
    def resource(self):
        is_done = self.done.is_set()
        status = {"state": "DONE" if is_done else "RUNNING"}
        if is_done and self.error:
            status |= {"errorResult": self.error.detail, "errors": [self.error.detail]}
        configuration, query = self.configuration, {}
        if self.sql and is_done:
            query = self.figures | {"statementType": self.statement_type}
            if self.is_dry and self.result:
                query["schema"] = {"fields": self.result.fields}
            if self.destination:
                options = self.options | {"destinationTable": reference(self.destination)}
                configuration = configuration | {"query": options}
        statistics = {key: query[key] for key in ("totalBytesProcessed", "sessionInfo") if key in query}
        statistics["creationTime"] = str(math.ceil(self.created * 1000))
        statistics |= {"query": query} if self.sql else self.figures | {"load": {}}
        return {"jobReference": self.reference, "configuration": configuration, "status": status} | {
            "statistics": statistics
        }

    def run(self):
        limit = threading.Timer(int(self.configuration.get("jobTimeoutMs", 10**9)) / 1000, self.cancel, ["timeout"])
        limit.daemon = True
        limit.start()
        try:
            self._query() if self.sql else self._load()
        except ApiError as error:
            self.error = self._stop or error
        except Exception:
            self.error = ApiError(f"The local server is at fault: {traceback.format_exc()}")
        finally:
            limit.cancel()
            self.done.set()
            self.is_placed.set()

    def cancel(self, reason="stopped"):
        cause = "Job timed out" if reason == "timeout" else "User requested cancellation"
        self._stop = self._stop or ApiError(f"Job execution was cancelled: {cause}", "stopped")
        for action in self._on_cancel:
            with contextlib.suppress(Exception):
                action()

    def on_cancel(self, action):
        self._on_cancel.append(action)
        self.check_cancelled()

    def check_cancelled(self):
        if self._stop:
            raise self._stop

    def runs_in(self, location, address):
        if address[1].startswith("_session"):
            return
        self.location = self.location or location
        if self.location.lower() != location.lower():
            dataset = f"{address[0]}:{address[1]}"
            raise ApiError(f"Not found: Dataset {dataset} was not found in location {self.location}", "notFound")

    @contextlib.contextmanager
    def billing(self, reads, sizes):
        """Around one statement. The cap holds for each by itself; one that fails is free, unless it was cancelled."""
        cost, cap = pruning.billed(sizes.values()), int(self.options.get("maximumBytesBilled", 0))
        if 0 < cap < cost and not self.is_dry:
            message = f"Query exceeded limit for bytes billed: {cap}. {cost} or higher required."
            raise ApiError(message, "bytesBilledLimitExceeded")
        self.is_placed.set()
        has_run = False
        try:
            self._wait_while_held()
            yield
            has_run = True
        finally:
            if has_run or self._stop:
                self.reads += reads
                self.bytes_processed += sum(sizes.values())
                self.bytes_billed += 0 if self.is_dry else cost

    def count(self, changed_rows):
        self._changed_rows.update(changed_rows)

    def before_commit(self):
        with contextlib.suppress(IndexError):
            self.service.before_commits.pop(0)()
        self.check_cancelled()

    def _wait_while_held(self):
        for pattern, released in list(self.service.holds):
            while not self.is_dry and re.search(pattern, self.sql) and not released.wait(0.01):
                self.check_cancelled()

    def _temporary_dataset(self):
        warehouse = self.service.warehouse
        self.session = self._properties().get("session_id")
        if self.session and (self.project, f"_session{self.session}") not in warehouse.datasets:
            raise ApiError(f"Session {self.session} has expired and is no longer available.", "resourcesExceeded")
        name = self.session or uuid.uuid4().hex
        self.session = name if self.session or self.options.get("createSession") else None
        warehouse.datasets.setdefault((self.project, f"_session{name}"), self.location or "US")
        return self.project, f"_session{name}"

    def _properties(self):
        return {each["key"]: each["value"] for each in self.options.get("connectionProperties", ())}

    def _query(self):
        warehouse, zone = self.service.warehouse, self._properties().get("time_zone", self.service.time_zone)
        parameters = {each["name"]: wire.parameter(each) for each in self.options.get("queryParameters", ())}
        self.result = Script(self, warehouse, self._temporary_dataset(), parameters, zone).run(self.sql)
        if not self.result:
            return
        self.check_cancelled()
        if named := self.options.get("destinationTable"):
            self.destination = address_of(named)
            self.runs_in(warehouse.location(self.destination), self.destination)
            if not self.is_dry:
                warehouse.write(self.destination, self.result, self.options)
            return
        if self.result.rows.nbytes > self.service.largest_result:
            self.bytes_billed = 0
            raise ApiError("Response too large to return. Consider specifying a destination table.", "responseTooLarge")
        # https://cloud.google.com/bigquery/docs/cached-results#how_cached_results_are_stored
        location = self.location or "US"
        self.destination = self.project, f"_{location.lower().encode().hex()}", f"anon{uuid.uuid4().hex}"
        warehouse.datasets[self.destination[:2]] = location
        expiry = {"expirationTime": str(int((warehouse.now() + DAY_SECONDS) * 1000))}
        if not self.is_dry:
            warehouse.tables[self.destination] = replace(self.result, resource=self.result.resource | expiry)

    def _load(self):
        warehouse, address = self.service.warehouse, address_of(self.options["destinationTable"])
        temporary = self._temporary_dataset()
        self.destination = (*temporary, address[2]) if address[1] == "_SESSION" else address
        self.runs_in(warehouse.location(self.destination), self.destination)
        try:
            if self.options.get("sourceFormat") == "PARQUET":
                rows = pq.read_table(io.BytesIO(self._upload))
                loaded = Table.empty({"schema": self.options["schema"]}) if "schema" in self.options else Table.of(rows)
                if any(kind_of(each) == "JSON" for each in leaves(loaded.fields)):
                    raise ApiError("Unsupported field type: JSON", "invalid")  # only CSV, Avro and JSON files load it
            else:
                loaded = Table.empty({"schema": self.options["schema"]})
                rows = wire.from_json_lines(self._upload, loaded.fields)
            warehouse.write(self.destination, replace(loaded, rows=loaded.conformed(rows)), self.options)
        except pa.ArrowException as error:
            raise ApiError(f"Error while reading data: {error}", "invalid") from None
