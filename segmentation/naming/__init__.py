"""Suggested names, actions and offers for segments, derived from their statistics."""
