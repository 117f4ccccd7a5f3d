"""Printing of benchmark results as Markdown tables."""


def print_row(*cells: object) -> None:
    """Print one table row, and flush it so that a long benchmark shows progress."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*column_titles: str) -> None:
    """Start a table: print a blank line, the title row and the delimiter row."""
    print()
    print_row(*column_titles)
    print_row(*["---"] * len(column_titles))
