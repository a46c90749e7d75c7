mkdir exports
gzip <examples/events.jsonl >exports/1.jsonl.gz
psql --no-psqlrc --quiet postgres://db/crm -c "CREATE TABLE leads (id int PRIMARY KEY); INSERT INTO leads VALUES (1)"
page
has_rows crm.leads 1
has_rows shop.orders 5
has_rows shop.clicks 4
has_rows public.orders 5 --target postgres://db/shop
