"""The one walk that folds, rewrites, numbers and prunes as it rebuilds a function."""
