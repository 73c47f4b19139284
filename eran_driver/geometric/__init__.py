"""Robustness to transformations and deformations of images: see docs/geometric.md."""
