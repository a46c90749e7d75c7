page
has_rows shop.orders 1
has_rows shop.customers 1
