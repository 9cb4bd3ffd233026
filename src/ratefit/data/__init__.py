"""Files and foreign frames in, polars out."""
