"""Exact comparison of Arrow tables, shared by the scripts beside it."""

import sys

import pyarrow as pa


def countable(t):
    """Returns t with integers for its dates and times, which Python's own types cannot all hold."""
    if pa.types.is_struct(t):
        return pa.struct([(f.name, countable(f.type)) for f in t])
    if pa.types.is_map(t):
        return pa.map_(countable(t.key_type), countable(t.item_type))
    if pa.types.is_list(t):
        return pa.list_(countable(t.value_type))
    if pa.types.is_temporal(t):
        return pa.int32() if t.bit_width == 32 else pa.int64()
    return t


def spell(column, t):
    return [repr(v) for v in column.cast(t).cast(countable(t)).to_pylist()]


def load(path):
    return pa.ipc.open_stream(path).read_all()


def compare(label, got, want):
    """Prints the first difference in each column. The text tells -0 from 0, and matches NaN."""
    if got.column_names != want.column_names or got.num_rows != want.num_rows:
        print(label, "has", got.num_rows, got.column_names, "not", want.num_rows, want.column_names)
        return
    for field, a, b in zip(want.schema, got.columns, want.columns):
        if not pa.types.is_floating(field.type) and a.cast(field.type).equals(b):
            continue
        for row, (x, y) in enumerate(zip(spell(a, field.type), spell(b, field.type))):
            if x != y:
                print(label, field.name, "row", row, "is", x[:200], "not", y[:200])
                break
