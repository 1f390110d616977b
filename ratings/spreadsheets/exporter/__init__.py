"""Builds the rows of the exports, and writes rows as CSV or XLSX."""
