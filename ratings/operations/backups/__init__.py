"""Backups have one format for both databases, so they also move a site between the two."""
