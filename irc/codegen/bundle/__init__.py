"""Stand-alone C: a header, the code with its weights, an example and a Makefile."""
