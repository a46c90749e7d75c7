mkdir -p exports/2026/12
echo '{"order_id":1006,"item":"Hand drill"}' | gzip >exports/2026/12/1.jsonl.gz
printf 'order_id,item\n1007,Saw\n' >more.csv
upload more.csv s3://drop/orders/1.csv
mkdir drop
printf 'id,price\n1,2.5\n' >drop/1.csv
printf 'id,price\n2,"cut off' >drop/2.csv
page
has_rows shop.orders 7
has_rows shop.prices 1
