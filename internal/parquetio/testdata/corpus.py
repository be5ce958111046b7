# The arguments are pairs: another writer's Parquet file, and the Arrow stream that we read from it.
import pyarrow.parquet as pq

for path, ours in zip(sys.argv[1::2], sys.argv[2::2]):
    compare(path, load(ours), pq.ParquetFile(path, coerce_int96_timestamp_unit="us").read().cast(load(ours).schema))
