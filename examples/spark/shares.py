"""Each customer's share of the revenue, in percent."""
from pyspark.sql import SparkSession, Window, functions as F

spark = SparkSession.builder.getOrCreate()
revenue = spark.read.parquet(spark.conf.get("spark.lakelift.input.revenue"))

percent = 100 * F.col("total") / F.sum("total").over(Window.partitionBy())
shares = revenue.select("customer", percent.cast("decimal(4,1)").alias("percent"))

shares.write.parquet(spark.conf.get("spark.lakelift.output"))
