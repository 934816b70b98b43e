"""Arrays and variables, how Python's values become them, and how an op is applied to them."""
