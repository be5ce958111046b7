# Each argument names a Parquet file of ours, beside the Arrow stream of its rows.
import duckdb
import polars
import pyarrow.parquet as pq

db = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
for path in sys.argv[1:]:
    want = load(path + ".arrow")
    table = pq.read_table(path, page_checksum_verification=True)
    if [countable(t) for t in table.schema.types] != [countable(t) for t in want.schema.types]:
        print("pyarrow sees the types", table.schema)
    for name, zone in (("instant", "UTC"), ("clock", None)):
        if table.schema.field(name).type != pa.timestamp("us", zone):
            print("pyarrow sees", table.schema.field(name))
    compare("pyarrow", table, want)
    compare("duckdb", db.execute("FROM read_parquet(?)", [path]).to_arrow_table(), want)
    # polars has no map type.
    compare("polars", polars.read_parquet(path).drop("counts").to_arrow(), want.drop_columns("counts"))

    # A bound in the footer must not hide the least or the greatest value from a filter.
    db.execute("CREATE OR REPLACE TABLE whole AS FROM read_parquet(?)", [path])
    for field in want.schema:
        if pa.types.is_nested(field.type):
            continue
        c = '"' + field.name + '"'
        for test in (f"{c} IS NULL", f"{c} >= (SELECT max({c}) FROM whole)", f"{c} <= (SELECT min({c}) FROM whole)"):
            filtered = db.execute(f"SELECT count(*) FROM read_parquet(?) WHERE {test}", [path]).fetchone()
            if filtered != db.execute(f"SELECT count(*) FROM whole WHERE {test}").fetchone():
                print("duckdb misses rows where", test)
