"""The entry point of `python -m segmentation`."""

from segmentation.cli import start

start()
