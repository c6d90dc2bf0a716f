"""What little is read from a question: its words, and the columns and cells that they name."""
