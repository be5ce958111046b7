# Writes Delta tables with deltalake into a folder, and prints the files of each version of one.
import datetime
import json
import sys

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake

path = sys.argv[1] + "/sales"


def rows(*ids):
    return pa.table({
        "id": ids,
        "region": [["A/A", "R&D x%20", None][i % 3] for i in ids],
        "at": [datetime.datetime(2024, 5, 17, 10, 0, i, 999999) for i in ids],
        "tags": [{"names": ["a"]} for _ in ids],
    })


write_deltalake(path, rows(0, 1, 2, 3), partition_by=["region"], description="Sales")
write_deltalake(path, rows(4, 5), mode="append")
DeltaTable(path).delete("id = 3")
DeltaTable(path).create_checkpoint()
write_deltalake(path, rows(6).append_column("note", [["new"]]), mode="append", schema_mode="merge")
DeltaTable(path).optimize.compact()
write_deltalake(sys.argv[1] + "/vectors", rows(1), configuration={"delta.enableDeletionVectors": "true"})
json.dump([DeltaTable(path, version=v).file_uris() for v in range(5)], sys.stdout)
