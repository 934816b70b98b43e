"""The functions on arrays, under the names of the Python Array API standard."""
