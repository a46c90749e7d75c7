export SHOP_DB='postgres://db/shop'
psql --no-psqlrc --quiet "$SHOP_DB" -c "
	CREATE TABLE orders (order_id int PRIMARY KEY, total numeric(9,2), paid boolean, updated_at timestamptz DEFAULT now());
	INSERT INTO orders VALUES (1, 9.50, true), (2, 4.00, false)"
printf 'sku,price\nnut,0.12\n' >prices.csv
upload prices.csv s3://drop/prices/1.csv
page
loader sync run nightly
has_rows shop.orders 2
has_rows shop.prices 1
