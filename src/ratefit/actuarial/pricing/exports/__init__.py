"""A plan as SQL, a workbook or CSV, each rendered from one translation of its formulas."""
