loader load examples/orders.csv --table shop.orders --lake other
mkdir exports
cp other/warehouse/shop/*/data/*/*.parquet exports
page
has_rows shop.orders 5
