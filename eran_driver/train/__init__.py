"""`eran train`: seeded training of dense classifiers, plain or defended."""
