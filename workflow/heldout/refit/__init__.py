"""Schemes, refits and their refinement."""
