page
has_rows public.orders 5
