"""Makes one graph of a query: its networks, its terms and its choices."""
