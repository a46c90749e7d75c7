page
has_rows shop.orders 5
loader scan shop.orders --format csv | grep -c "^1001,.*,250,"
has_rows app.events 3
loader scan app.events | grep -c /basket
