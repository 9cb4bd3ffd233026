"""Rows as codes and small tables, and their products: Xb, X'v and X'WX."""
