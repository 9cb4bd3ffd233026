"""Rows in partitions, and where work on them runs: in memory, on this machine's disk, or on a cluster."""
