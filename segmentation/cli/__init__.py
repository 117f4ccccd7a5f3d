"""The command-line interface."""

from segmentation.cli.commands import main, start

__all__ = ["main", "start"]
