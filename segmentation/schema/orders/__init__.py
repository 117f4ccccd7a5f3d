"""Detection of order logs, and of the role of each of their columns."""
