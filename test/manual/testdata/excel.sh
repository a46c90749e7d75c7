page
has_rows shop.orders 1
