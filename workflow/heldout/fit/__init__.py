"""The full fit, and all that it alone tells."""
