"""Finished draws, kept by content."""
