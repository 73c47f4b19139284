"""Samples: their readers, their order for a network, and the regions around them."""
