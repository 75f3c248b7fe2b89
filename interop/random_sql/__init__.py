"""Seeded random queries, which nilas must answer as DuckDB does, with its shortcuts on and with them off."""
