"""Errors, limits, whole files and scratch folders."""
