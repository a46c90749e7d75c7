page
has_rows shop.parts 1
