"""Everything that the coordinator keeps, in one SQLite file."""
