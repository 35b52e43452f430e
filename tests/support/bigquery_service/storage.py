"""The Storage Read API: https://cloud.google.com/bigquery/docs/reference/storage"""

import uuid

import grpc
import pyarrow as pa
from google.cloud.bigquery_storage_v1 import types

from tests.support.bigquery_service.errors import ApiError

ROWS_PER_STREAM = 100_000
ROWS_PER_MESSAGE = 32_768
SESSION_SECONDS = 6 * 3600


class Storage:
    def __init__(self, warehouse):
        self._warehouse = warehouse
        self._streams = {}

    def handler(self):
        methods = {
            "CreateReadSession": grpc.unary_unary_rpc_method_handler(
                self._create, types.CreateReadSessionRequest.deserialize, types.ReadSession.serialize
            ),
            "ReadRows": grpc.unary_stream_rpc_method_handler(
                self._read, types.ReadRowsRequest.deserialize, types.ReadRowsResponse.serialize
            ),
        }
        return grpc.method_handlers_generic_handler("google.cloud.bigquery.storage.v1.BigQueryRead", methods)

    def _create(self, request, context):
        try:
            rows = self._warehouse.get(tuple(request.read_session.table.split("/")[1::2])).visible_rows
        except ApiError as error:
            context.abort(grpc.StatusCode.NOT_FOUND, str(error))
        count = min(-(-len(rows) // ROWS_PER_STREAM), request.max_stream_count or 1000)
        session = types.ReadSession(name=f"{request.parent}/locations/us/sessions/{uuid.uuid4().hex}")
        session.arrow_schema.serialized_schema = rows.schema.serialize().to_pybytes()
        is_compressed = request.read_session.read_options.arrow_serialization_options.buffer_compression
        for index in range(count):
            start, end = (len(rows) * each // count for each in (index, index + 1))
            name = f"{session.name}/streams/{index}"
            self._streams[name] = rows[start:end], self._warehouse.now() + SESSION_SECONDS, is_compressed
            session.streams.append(types.ReadStream(name=name))
        return session

    def _read(self, request, context):
        rows, expiry, is_compressed = self._streams[request.read_stream]
        for start in range(request.offset, len(rows), ROWS_PER_MESSAGE):
            if self._warehouse.now() > expiry:
                context.abort(grpc.StatusCode.FAILED_PRECONDITION, f"Stream expired: {request.read_stream}")
            (batch,) = rows.slice(start, ROWS_PER_MESSAGE).combine_chunks().to_batches()
            message = types.ReadRowsResponse(row_count=len(batch))
            message.arrow_record_batch.serialized_record_batch = _serialized(batch, is_compressed)
            if start == request.offset:
                message.arrow_schema.serialized_schema = rows.schema.serialize().to_pybytes()
            yield message


def _serialized(batch, is_compressed):
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="lz4" if is_compressed else None, use_threads=False)
    with pa.ipc.new_stream(sink, batch.schema, options=options) as writer:
        writer.write_batch(batch)
    return list(pa.ipc.MessageReader.open_stream(sink.getvalue()))[1].serialize().to_pybytes()
