"""Each kind of source, as a PartitionedTable."""
