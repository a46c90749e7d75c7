page
has_rows shop.orders 1
loader scan shop.orders | grep -c paid
