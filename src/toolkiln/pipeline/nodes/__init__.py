"""One file for each node of the graph. A node takes a `Step`, updates its work and names the next node."""
