"""One file for each node of the graph. A node takes a `Step`, updates it and names the next node."""
