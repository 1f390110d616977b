"""Helpers that need no models: text and number formatting, files and request limits."""
