"""SQL in a worker. The only package that imports DuckDB, and itself imported only for a call in SQL."""
