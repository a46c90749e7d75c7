page
loader load examples/orders.csv --table shop.orders
has_rows shop.orders 5
[ ! -e lake ]
