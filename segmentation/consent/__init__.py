"""Consent: applying contact rules to a table, to find who may be contacted."""
