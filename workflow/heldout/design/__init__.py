"""Rows, points, units and folds: what is held out, and what is scored."""
