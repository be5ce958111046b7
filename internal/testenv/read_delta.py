"""Writes an Arrow IPC stream for each pair of arguments: a Delta table and a condition."""

import sys
from urllib.parse import parse_qs, urlsplit

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder


def open_table(location):
    if not location.startswith("s3://"):
        return DeltaTable(location)
    url = urlsplit(location)
    options = {"AWS_ENDPOINT_URL": parse_qs(url.query)["endpoint"][0], "AWS_ALLOW_HTTP": "true"}
    return DeltaTable(f"s3://{url.netloc}{url.path}", storage_options=options)


for location, where in zip(sys.argv[1::2], sys.argv[2::2]):
    table = open_table(location)
    sql = "SELECT * FROM t" + (f" WHERE {where}" if where else "")
    rows = pa.RecordBatchReader.from_stream(QueryBuilder().register("t", table).execute(sql)).read_all()
    # The query puts partition columns last, and prefers views and dictionaries to plain types.
    schema = pa.schema(table.schema().to_arrow())
    with pa.ipc.new_stream(sys.stdout.buffer, schema) as stream:
        stream.write_table(rows.select(schema.names).cast(schema))
