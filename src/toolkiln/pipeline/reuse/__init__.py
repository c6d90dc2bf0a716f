"""Finds a promoted tool that answers exactly the question asked."""
