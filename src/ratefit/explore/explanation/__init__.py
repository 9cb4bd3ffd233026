"""A model in plain words: points to compare, the effects between them, checks, and the sentences for each."""
