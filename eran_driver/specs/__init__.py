"""Specifications: their one form (`form`), and a reader for each file format."""
