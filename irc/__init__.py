"""A tensor compiler that one person can read."""
