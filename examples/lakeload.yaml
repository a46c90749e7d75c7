# Check it with `loader sync check`, run it now with `loader sync run`, and keep its schedule with `loader serve`.
syncs:
  nightly:
    schedule: "30 2 * * *"
    timezone: Europe/Berlin
    retries: 3
    timeout: 2h
    webhook: ${ALERT_URL}
    defaults: {evolve: true}
    tables:
      # Rows that changed since the last run replace their older versions.
      - table: shop.customers
        source: ${SHOP_DB}
        source-table: public.customers
        mode: upsert
        key: [customer_id]
        cursor: updated_at

      # A small result, replaced whole.
      - table: shop.countries
        source: ${SHOP_DB}
        query: SELECT country, count(*) AS customers FROM customers GROUP BY country
        mode: overwrite
        max-delete: 50%

      # Each file once. The path is relative to this file.
      - table: shop.orders
        source: orders*.csv
        incremental: true
