page
has_rows shop.orders 7
