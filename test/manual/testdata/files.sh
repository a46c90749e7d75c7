mkdir -p exports/2026/12
echo '{"order_id":1006,"item":"Hand drill"}' | gzip >exports/2026/12/1.jsonl.gz
printf 'order_id,item\n1007,Saw\n' >more.csv
upload more.csv s3://drop/orders/1.csv
page
has_rows shop.orders 7
