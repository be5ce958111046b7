lake: ${LAKE}

# The one setting that moves the work. Without it, all but shares would run embedded.
engine:
  url: ${SPARK_URL}
  submit: ${SPARK_SUBMIT}

sources:
  inbox: ./inbox

variables:
  least: "50"

schemas:
  sales:
    tables:
      orders:
        source: inbox
        files: "*.csv"
        incremental: true
        key: id
        columns:
          amount: decimal(12,2)
        engine: embedded # It is too small to be worth the trip.
    mvs:
      revenue: SELECT customer, sum(amount) AS total FROM orders GROUP BY customer HAVING sum(amount) >= :least
      shares:
        program:
          file: shares.py
          inputs: [revenue]
          executors: 1
          executor_cores: 1
          executor_memory: 512m
