"""https://cloud.google.com/bigquery/docs/reference/rest"""

import contextlib
import email
import json
import re
import threading
import urllib.parse
import uuid
from dataclasses import replace
from http.server import BaseHTTPRequestHandler

from tests.support.bigquery_service import wire
from tests.support.bigquery_service.errors import ApiError
from tests.support.bigquery_service.jobs import Job
from tests.support.bigquery_service.tables import Table
from tests.support.bigquery_service.warehouse import Warehouse, address_of

PAGE_ROWS = 100_000
ROUTES = {
    "POST datasets": "insert_dataset",
    "GET datasets/*": "get_dataset",
    "GET datasets/*/tables": "list_tables",
    "POST datasets/*/tables": "insert_table",
    "GET datasets/*/tables/*": "get_table",
    "PATCH datasets/*/tables/*": "patch_table",
    "DELETE datasets/*/tables/*": "delete_table",
    "GET datasets/*/tables/*/data": "list_rows",
    "POST queries": "query",
    "GET queries/*": "get_results",
    "POST jobs": "insert_job",
    "GET jobs": "list_jobs",
    "GET jobs/*": "get_job",
    "POST jobs/*/cancel": "cancel_job",
}


class Service:
    """Each method of the API takes the body or the URL's parameters, and then the parts of its path."""

    def __init__(self):
        self.warehouse = Warehouse()
        self.jobs = {}
        self.time_zone = "UTC"
        """The project's `default_time_zone`."""
        self.largest_result = 10 * 10**9
        self.cache = None
        """If it is a dict, a repeated query of unchanged tables is answered from it, free."""
        self.holds = []
        self.before_commits = []
        """Each is called once, when a transaction is about to commit."""
        self.uploads = {}

    def insert_dataset(self, body, project):
        self.warehouse.datasets[project, body["datasetReference"]["datasetId"]] = body.get("location", "US")
        return body

    def get_dataset(self, _, project, dataset):
        location = self.warehouse.location((project, dataset))
        return {"datasetReference": {"projectId": project, "datasetId": dataset}, "location": location}

    def list_tables(self, query, *dataset):
        names = self.warehouse.names_in(dataset)[int(query.get("pageToken", 0)) :]
        resources = (self.warehouse.resource((*dataset, name)) for name in names)
        return {"tables": [{key: value for key, value in each.items() if key != "schema"} for each in resources]}

    def insert_table(self, body, *_):
        self.warehouse.create(address_of(body["tableReference"]), Table.empty({"schema": {}} | body))
        return self.warehouse.resource(address_of(body["tableReference"]))

    def get_table(self, _, *address):
        return self.warehouse.resource(address)

    def patch_table(self, body, *address):
        table = self.warehouse.get(address)
        self.warehouse.tables[address] = replace(table, resource=table.resource | body)
        return self.warehouse.resource(address)

    def delete_table(self, _, *address):
        self.warehouse.get(address)
        del self.warehouse.tables[address]
        return {}

    def list_rows(self, query, *address):
        table = self.warehouse.get(address)
        chosen = query["selectedFields"].split(",") if "selectedFields" in query else None
        return _page(table, [each for each in table.fields if not chosen or each["name"] in chosen], query)

    def query(self, body, project):
        """A SELECT that comes again under the same `requestId` runs again, as the reference allows."""
        outer = {key: body[key] for key in ("labels", "jobTimeoutMs", "dryRun") if key in body}
        resource = {"jobReference": {"location": body.get("location")}, "configuration": outer | {"query": body}}
        job = self._start(Job(self, project, resource))
        reply = self._results(job, body)
        return reply | job.figures if reply["jobComplete"] else reply

    def get_results(self, query, project, name):
        return self._results(self._job(project, name, query), query)

    def insert_job(self, body, project, upload=None):
        return self._start(Job(self, project, body, upload)).resource

    def list_jobs(self, query, project):
        since = int(query.get("minCreationTime", 0)) / 1000
        newest = [job for job in list(self.jobs.values())[::-1] if job.project == project and job.created >= since]
        end = int(query.get("pageToken", 0)) + 50
        page = {"kind": "bigquery#jobList", "jobs": [job.resource for job in newest[end - 50 : end]]}
        return page | ({"nextPageToken": str(end)} if end < len(newest) else {})

    def get_job(self, query, project, name):
        job = self._job(project, name, query)
        job.done.wait(0.05)  # spares the client most of its pauses
        return job.resource

    def cancel_job(self, query, project, name):
        job = self._job(project, name, query)
        job.cancel()
        job.done.wait(1)
        return {"job": job.resource}

    def _start(self, job):
        if job.is_dry:
            job.run()
            if job.error:
                raise job.error
            return job
        if (first := self.jobs.setdefault((job.project, job.id), job)) is not job:
            raise ApiError(f"Already Exists: Job {job.project}:{first.reference['location']}.{job.id}", "duplicate")
        threading.Thread(target=job.run, daemon=True).start()
        job.is_placed.wait()
        return job

    def _job(self, project, name, query):
        job = self.jobs.get((project, name))
        location = job and job.reference["location"]
        # Outside the two multi-regions, a job is found only with its location.
        if not job or query.get("location", location if location in ("US", "EU") else "") != location:
            raise ApiError(f"Not found: Job {project}:{name}", "notFound")
        return job

    def _results(self, job, query):
        reply = {
            "jobReference": job.reference,
            "jobComplete": job.done.wait(int(query.get("timeoutMs", 10_000)) / 1000),
        }
        if not reply["jobComplete"]:
            return reply
        if job.error:
            raise job.error
        reply["jobReference"] = job.reference
        if not job.result or job.is_dry:
            return reply
        table = self.warehouse.get(job.destination)
        return reply | {"schema": {"fields": table.fields}} | _page(table, table.fields, query)


def _page(table, fields, query):
    start = int(query.get("pageToken", query.get("startIndex", 0)))
    end = start + min(int(query.get("maxResults", PAGE_ROWS)), PAGE_ROWS)
    page = {"totalRows": str(len(table.rows))}
    if rows := wire.json_rows(table.rows.slice(start, end - start), fields):
        page["rows"] = rows
    return page | ({"pageToken": str(end)} if end < len(table.rows) else {})


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):  # the client may hang up at any time
            super().handle()

    def answer(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            status, reply, headers = self.route(self.server.service, sent)
        except ApiError as error:
            status, reply, headers = error.status, error.body, {}
        body = json.dumps(reply).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def route(self, service, sent):
        url = urllib.parse.urlsplit(self.path)
        query = dict(urllib.parse.parse_qsl(url.query))
        project, _, path = url.path.partition("/projects/")[2].partition("/")
        if url.path.startswith("/upload/"):
            return self.upload(service, project, query, sent)
        for route, method in ROUTES.items():
            if found := re.fullmatch(route.replace("*", "([^/]+)"), f"{self.command} {path}"):
                names = map(urllib.parse.unquote, (project, *found.groups()))
                return 200, getattr(service, method)(json.loads(sent or "{}") or query, *names), {}
        raise ApiError(f"The local server has no {self.command} {url.path}", "invalid")

    def upload(self, service, project, query, sent):
        """https://cloud.google.com/bigquery/docs/reference/api-uploads"""
        if query.get("uploadType") == "multipart":
            boundary = email.message_from_string(f"Content-Type: {self.headers['Content-Type']}").get_boundary()
            parts = sent.split(f"--{boundary}".encode())[1:3]
            resource, content = (part.partition(b"\r\n\r\n")[2][:-2] for part in parts)
            return 200, service.insert_job(json.loads(resource), project, content), {}
        if "upload_id" not in query:
            service.uploads[name := uuid.uuid4().hex] = {"job": json.loads(sent), "content": bytearray()}
            return 200, {}, {"Location": f"http://{self.headers['Host']}{self.path}&upload_id={name}"}
        upload = service.uploads[query["upload_id"]]
        start, total = re.fullmatch(r"bytes (?:(\d+)-\d+|\*)/(\S+)", self.headers["Content-Range"]).groups()
        if start is not None and "reply" not in upload:
            upload["content"][int(start) :] = sent
        if str(len(upload["content"])) == total and "reply" not in upload:
            upload["reply"] = service.insert_job(upload["job"], project, bytes(upload["content"]))
            upload["content"].clear()
        if "reply" in upload:
            return 200, upload["reply"], {}
        return 308, {}, {"Range": f"bytes=0-{len(upload['content']) - 1}"} if upload["content"] else {}

    def log_message(self, *arguments):
        pass
