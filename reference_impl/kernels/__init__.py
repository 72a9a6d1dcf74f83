"""The compiled loops. Python allocates their arrays and steers them."""
