# What the manual's YAML samples take for granted.
lake: ./lake
sources:
  shop: &database mysql://app@127.0.0.1/shop
  shop_eu: *database
  shop_us: *database
  inbox: ./inbox
schemas:
  sales:
    tables:
      orders: {source: shop, table: orders, key: id}
      arrivals: {source: inbox, files: "*.csv", incremental: true}
      customers: {source: shop, table: customers}
      drops: {source: inbox, files: "*.csv", key: id}
