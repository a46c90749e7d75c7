page
loader scan shop.orders --format csv | grep -c '^1004,'
