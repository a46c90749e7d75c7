psql --no-psqlrc --quiet 'postgres://db/shop' -c "
	CREATE TABLE customers (id int PRIMARY KEY, mail text, updated_at timestamptz DEFAULT now());
	INSERT INTO customers VALUES (1, 'ada@example.com')"
page
loader scan shop.parcels --format csv | grep -cx 'id,price,postcode,shipped,weight'
loader scan shop.parcels --format csv | grep -cx '2,9.5,54321,,'
loader scan shop.stock --format csv | grep -cx '1,7.00'
loader scan shop.margins --format csv | grep -cx '2,,12'
loader scan shop.customers --format jsonl | grep -c '"email":"ada@example.com".*"tier":"std"'
