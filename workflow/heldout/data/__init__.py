"""A table and a program's declarations in, Stan data out."""
