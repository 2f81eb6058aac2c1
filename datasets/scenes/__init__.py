"""Posed captures: their formats, their split, and their pixels."""
