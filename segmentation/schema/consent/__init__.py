"""Detection of consent columns, and the rules that say which values allow contact."""
