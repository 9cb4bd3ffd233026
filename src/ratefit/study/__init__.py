"""A study: one TOML file that leads from data to a folder of results. docs/studies.md describes the format."""
