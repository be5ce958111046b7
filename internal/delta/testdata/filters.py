# Prints each way in which a reader's filtered read of a Delta table differs from the
# same filter on all of its rows. The arguments are pairs: a table and its Arrow stream.
import math
import operator
import random
import sys

import polars
import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable, QueryBuilder

OPERATORS = {"=": operator.eq, "<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge}


def probes(rows, column):
    """Yields comparisons with the extremes of each file, where a bound that is off would show."""
    for part in rows.to_batches():
        values = part[column].drop_null()
        if len(values):
            order = pc.sort_indices(values)
            yield random.choice(["=", "<=", "<=", ">"]), values.take([order[0].as_py()])
            yield random.choice(["=", ">=", ">=", "<"]), values.take([order[-1].as_py()])


def sql(value):
    t = value.type
    if pa.types.is_floating(t):
        return f"arrow_cast('{value[0].as_py()!r}', 'Float{t.bit_width}')"
    if pa.types.is_timestamp(t):
        zone = 'Some("UTC")' if t.tz else "None"
        return f"arrow_cast({value.cast(pa.int64())[0]}, 'Timestamp(Microsecond, {zone})')"
    if pa.types.is_date(t):
        return f"arrow_cast({value.cast(pa.int32())[0]}, 'Date32')"
    if pa.types.is_decimal(t):
        return f"CAST('{value[0].as_py():f}' AS DECIMAL({t.precision}, {t.scale}))"
    if pa.types.is_binary(t):
        return f"X'{value[0].as_py().hex()}'"
    if pa.types.is_string(t):
        return "'" + value[0].as_py().replace("'", "''") + "'"
    return str(value[0].as_py())


def check(reader, test, got, want):
    if sorted(got) != sorted(want):
        print(reader, "where", test[:150], "misses", sorted(set(want) - set(got))[:5], "and adds", sorted(set(got) - set(want))[:5])


random.seed(1)
for path, stream in zip(sys.argv[1::2], sys.argv[2::2]):
    rows, table = pa.ipc.open_stream(stream).read_all(), DeltaTable(path)
    dataset, scan, frame = table.to_pyarrow_dataset(), polars.scan_delta(table), polars.from_arrow(rows)
    engine = QueryBuilder().register("t", table)
    for field in rows.schema:
        c = field.name
        tests = [(f'"{c}" IS NULL', pc.field(c).is_null(), polars.col(c).is_null()),
                 (f'"{c}" IS NOT NULL', pc.field(c).is_valid(), polars.col(c).is_not_null())]
        for symbol, value in [] if pa.types.is_nested(field.type) else probes(rows, c):
            if not (pa.types.is_floating(field.type) and math.isnan(value[0].as_py())):
                compare = OPERATORS[symbol]
                literal = polars.lit(polars.from_arrow(value)).first()
                tests.append((f'"{c}" {symbol} {sql(value)}', compare(pc.field(c), value[0]), compare(polars.col(c), literal)))
        for text, expression, predicate in tests:
            check("pyarrow", text, dataset.to_table(["id"], filter=expression)["id"].to_pylist(), rows.filter(expression)["id"].to_pylist())
            if not pa.types.is_struct(field.type):  # polars fails where a file lacks one, whoever wrote the table
                check("polars", text, scan.filter(predicate).select("id").collect()["id"], frame.filter(predicate)["id"])
        # This engine is slow, so it gets a few of the tests. In a select list, a test skips no file.
        if pa.types.is_nested(field.type):  # it refuses these, whoever wrote the table
            continue
        tests = random.sample(tests, 2)
        listed = ", ".join(f"({text}) AS t{i}" for i, (text, _, _) in enumerate(tests))
        whole = pa.table(engine.execute(f"SELECT id, {listed} FROM t").read_all())
        for i, (text, _, _) in enumerate(tests):
            got = pa.table(engine.execute(f"SELECT id FROM t WHERE {text}").read_all())["id"]
            check("deltalake", text, got.to_pylist(), whole.filter(whole[f"t{i}"])["id"].to_pylist())
