mkdir exports
gzip <examples/events.jsonl >exports/1.jsonl.gz
page
has_rows shop.orders 5
has_rows shop.clicks 4
has_rows public.orders 5 --target postgres://db/shop
