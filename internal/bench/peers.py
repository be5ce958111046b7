"""The peers' side of the benchmark, and the check of every result.

Usage: python peers.py FUNCTION JOB, where JOB is JSON. It prints its answer as JSON.
Each function imports for itself, since the environments hold different packages.
"""

import json
import sys
import time
from importlib import import_module
from types import SimpleNamespace


def timed(work):
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    return result, {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}


def duck(job):
    import duckdb

    connection = duckdb.connect(config={
        "autoinstall_known_extensions": False,
        "preserve_insertion_order": False,
        "temp_directory": job.scratch,
    })
    connection.execute("SET enable_progress_bar = false")  # It would be drawn into the result.
    return connection


def scan(job, path):
    columns = {c["name"]: c["type"] for c in job.columns}
    if path.endswith(".jsonl"):
        return f"read_json({quote(path)}, format='newline_delimited', columns={columns})"
    return f"read_csv({quote(path)}, header=true, auto_detect=false, columns={columns})"


def quote(text):
    return "'" + text.replace("'", "''") + "'"


def latest(job):
    """The query for the input's last row of each key."""
    rows = scan(job, job.input)
    if job.deduplicate and job.columns[0]["name"] == "seq":
        return f"FROM {rows} WHERE seq IN (SELECT max(seq) FROM {rows} GROUP BY id)"
    return f"FROM {rows}"


def polars_schema(job):
    import polars as pl

    types = {
        "BIGINT": pl.Int64, "INTEGER": pl.Int32, "DECIMAL(12,2)": pl.Decimal(12, 2), "DOUBLE PRECISION": pl.Float64,
        "DATE": pl.Date, "TIMESTAMP": pl.Datetime("us"), "VARCHAR(64)": pl.String,
    }
    return {c["name"]: types[c["type"]] for c in job.columns}


# The peers


def duckdb_to_parquet(job):
    db = duck(job)
    sql = f"COPY (FROM {scan(job, job.input)}) TO {quote(job.output)} (FORMAT parquet, PER_THREAD_OUTPUT)"
    return timed(lambda: db.execute(sql))[1]


def duckdb_view(job):
    from deltalake import DeltaTable

    db = duck(job)
    db.execute(f"CREATE VIEW t AS FROM read_parquet({DeltaTable(job.lake).file_uris()})")
    sql = f"COPY ({job.sql}) TO {quote(job.output)} (FORMAT parquet, PER_THREAD_OUTPUT)"
    return timed(lambda: db.execute(sql))[1]


def polars_to_delta(job):
    import polars as pl
    from deltalake import write_deltalake

    schema = polars_schema(job)
    return timed(lambda: write_deltalake(job.output, pl.read_csv(job.input, schema=schema).to_arrow(), engine="rust"))[1]


def connectorx_to_arrow(job):
    import connectorx
    import pyarrow as pa

    rows, times = timed(lambda: connectorx.read_sql(
        job.input, f"SELECT * FROM {job.table}", return_type="arrow2",
        partition_on=job.columns[0]["name"], partition_range=(1, job.rows), partition_num=2))
    with pa.ipc.new_file(job.output, rows.schema) as file:
        file.write_table(rows)
    return times


def arrow_to_delta(job):
    import pyarrow as pa
    from deltalake import write_deltalake

    rows = pa.ipc.open_file(pa.OSFile(job.input)).read_all()
    return timed(lambda: write_deltalake(job.output, rows, engine="rust"))[1]


def twelve_files(job):
    """Writes the table that merge works on."""
    from deltalake import write_deltalake

    rows = duck(job).execute(f"{latest(job)} ORDER BY 1").fetch_arrow_table()
    size = -(-len(rows) // 12)
    for start in range(0, len(rows), size):
        write_deltalake(job.output, rows.slice(start, size), mode="append", engine="rust")
    return {}


def merge(job):
    import polars as pl
    from deltalake import DeltaTable

    schema = polars_schema(job)

    def upsert():
        changes = pl.read_csv(job.changes, schema=schema)
        on = "t.id = s.id" + (f" AND t.id >= {changes['id'].min()}" if job.prune else "")
        merger = DeltaTable(job.output).merge(changes.to_arrow(), on, source_alias="s", target_alias="t")
        merger.when_matched_update_all().when_not_matched_insert_all().execute()

    return timed(upsert)[1]


# The check


def digest(job, rows, **frames):
    """The number of rows and a sum over all their values, whatever their order and their types."""
    values = ", ".join(f"{c['name']}::{c['type']}" for c in job.result or job.columns)
    connection = duck(job)
    for name, frame in frames.items():
        connection.register(name, frame)
    return "%d rows, sum %s" % connection.execute(f"SELECT count(*), sum(hash({values})) FROM ({rows})").fetchone()


def expected(job):
    rows = latest(job)
    if job.changes:
        changes = scan(job, job.changes)
        rows = f"FROM ({rows}) WHERE id NOT IN (SELECT id FROM {changes}) UNION ALL FROM {changes}"
    if job.sql:
        rows = f"WITH t AS ({rows}) {job.sql}"
    return digest(job, rows)


def found(job):
    from deltalake import DeltaTable

    is_delta = DeltaTable.is_deltatable(job.output)
    if is_delta and "deletionVectors" in (DeltaTable(job.output).protocol().reader_features or []):
        import polars

        return digest(job, "FROM live", live=polars.scan_delta(job.output).collect().to_arrow())
    files = DeltaTable(job.output).file_uris() if is_delta else [job.output + "/*.parquet"]
    return digest(job, f"FROM read_parquet([{', '.join(map(quote, files))}], union_by_name=true, hive_partitioning=false)")


def versions(job):
    from importlib.metadata import version

    return ", ".join(f"{name} {getattr(import_module(name), '__version__', None) or version(name)}" for name in job.input.split())


print(json.dumps(globals()[sys.argv[1]](SimpleNamespace(**json.loads(sys.argv[2])))))
