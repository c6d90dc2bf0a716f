"""Turns what the code returned into values, tables and charts."""
