"""For each line that names a Delta table, writes its version and an Arrow IPC stream, or one line of error."""

import glob
import sys

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder


def answer(location):
    if not glob.glob("*.json", root_dir=location + "/_delta_log"):
        return b"-1\n"
    table = DeltaTable(location)
    rows = pa.RecordBatchReader.from_stream(QueryBuilder().register("t", table).execute("SELECT * FROM t")).read_all()
    schema, out = pa.schema(table.schema().to_arrow()), pa.BufferOutputStream()
    with pa.ipc.new_stream(out, schema) as stream:
        stream.write_table(rows.select(schema.names).cast(schema))
    return b"%d\n" % table.version() + out.getvalue().to_pybytes()


for line in sys.stdin:
    try:
        sys.stdout.buffer.write(answer(line.rstrip("\n")))
    except Exception as error:
        sys.stdout.buffer.write(repr(error).encode() + b"\n")
    sys.stdout.buffer.flush()
