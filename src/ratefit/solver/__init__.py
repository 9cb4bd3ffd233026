"""Newton's method over partitions of rows."""
