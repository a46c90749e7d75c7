page
loader scan shop.stock --format csv | sort | paste -sd ' ' | grep -cx 'bolt,0.25 cog,3.75 nut,0.12 sku,price'
has_rows shop.results 5
