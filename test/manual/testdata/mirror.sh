SHOP_DB='postgres://db/shop'
psql --no-psqlrc --quiet "$SHOP_DB" -c "
	CREATE TABLE orders (order_id int PRIMARY KEY, total numeric(9,2));
	INSERT INTO orders VALUES (1, 9.50), (2, 4.00);
	CREATE TABLE users (id int PRIMARY KEY, email text, password_hash text);
	INSERT INTO users VALUES (1, 'a@example.org', 'x');
	CREATE TABLE tmp_import (id int)"
page
has_rows shop.orders 1
has_rows safe.users 1
