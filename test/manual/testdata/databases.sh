SHOP_DB='postgres://db/shop'
psql --no-psqlrc --quiet "$SHOP_DB" -c "
	CREATE TABLE orders (order_id int PRIMARY KEY, total numeric(9,2), paid boolean, updated_at timestamptz DEFAULT now());
	INSERT INTO orders VALUES (1, 9.50, true), (2, 4.00, false);
	CREATE TABLE users (id int PRIMARY KEY, email text, country text, password text, updated_at timestamptz DEFAULT now());
	INSERT INTO users VALUES (1, 'a@example.org', 'DE', 'x'), (2, 'b@example.org', 'FR', 'y');
	CREATE TABLE events (id int PRIMARY KEY, created_at timestamptz DEFAULT now());
	INSERT INTO events VALUES (1)"
page
has_rows shop.orders 2
has_rows shop.paid 1
has_rows shop.users 1
has_rows shop.events 1
