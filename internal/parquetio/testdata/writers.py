# Writes the Arrow stream in the first argument to the folder in the second, in many ways.
import datetime
import decimal
import uuid

import duckdb
import pyarrow.parquet as pq

table, folder = load(sys.argv[1]), sys.argv[2]
for codec in ("none", "snappy", "gzip", "brotli", "zstd", "lz4"):
    for version in ("1.0", "2.0"):
        pq.write_table(table, f"{folder}/same-{codec}-{version}.parquet", compression=codec, data_page_version=version,
                       data_page_size=500, write_batch_size=50, row_group_size=700, dictionary_pagesize_limit=600,
                       write_page_checksum=True, store_decimal_as_integer=version == "2.0")
encodings = {"i32": "BYTE_STREAM_SPLIT", "i64": "DELTA_BINARY_PACKED", "f64": "BYTE_STREAM_SPLIT", "flag": "RLE",
             "text": "DELTA_BYTE_ARRAY", "blob": "DELTA_LENGTH_BYTE_ARRAY", "d38": "DELTA_BYTE_ARRAY"}
pq.write_table(table, f"{folder}/same-encodings.parquet", use_dictionary=False, column_encoding=encodings)
pq.write_table(table, f"{folder}/same-uncounted.parquet", write_statistics=False)
pq.write_table(table, f"{folder}/same-items.parquet", use_compliant_nested_type=False, write_page_index=True)
db = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
db.register("rows", table)
for version in ("V1", "V2"):
    db.execute(f"COPY (FROM rows) TO '{folder}/same-duckdb-{version}.parquet' (PARQUET_VERSION {version})")

moment = 1715940000123456789
pq.write_table(pa.table({
    "u8": pa.array([255], pa.uint8()), "u32": pa.array([2**32 - 1], pa.uint32()), "u64": pa.array([2**64 - 1], pa.uint64()),
    "uuid": pa.array([uuid.UUID(int=0x0123456789ABCDEF0123456789ABCDEF).bytes], pa.uuid()),
    "json": pa.array(['{"a": 1}'], pa.json_()), "half": pa.array([2**-24], pa.float32()).cast(pa.float16()),
    "wide": pa.array([decimal.Decimal("-" + "9" * 48 + ".5")], pa.decimal256(50, 1)),
    "ms": pa.array([moment // 10**6], pa.timestamp("ms")), "ns": pa.array([moment], pa.timestamp("ns", "UTC")),
    "time": pa.array([datetime.time(13, 5, 1)], pa.time32("ms")), "nothing": pa.nulls(1),
}), f"{folder}/types.parquet")
pq.write_table(pa.table({"at": pa.array([None, moment], pa.timestamp("ns"))}), f"{folder}/int96.parquet", use_deprecated_int96_timestamps=True)

# Days as the hybrid calendar counts 0001-01-01, 1000-03-01, 1582-10-04 and 1582-10-15.
days = [-719164, -354220, -141428, -141427]
for name, keys, offset in (
    ("spark2", {"version": "2.4.8"}, 0),
    ("spark3", {"version": "3.5.1"}, 0),
    ("legacy", {"version": "3.5.1", "legacyDateTime": "", "legacyINT96": "", "timeZone": "GMT+08:00"}, 8),
):
    old = pa.table({"day": pa.array(days, pa.date32()), "at": pa.array([(24 * d + 1 - offset) * 3600 * 10**6 for d in days], pa.timestamp("us", "UTC"))})
    old = old.replace_schema_metadata({"org.apache.spark." + key: value for key, value in keys.items()})
    pq.write_table(old, f"{folder}/{name}.parquet")
    pq.write_table(old, f"{folder}/{name}-int96.parquet", use_deprecated_int96_timestamps=True)
