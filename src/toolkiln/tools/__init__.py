"""What a table, a tool, a result and a reply are."""
