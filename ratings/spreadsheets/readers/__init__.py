"""Reads a file into a `Sheet` of text cells."""
