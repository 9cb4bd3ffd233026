"""Text to syntax tree, to terms, to what each term learnt from the data."""
