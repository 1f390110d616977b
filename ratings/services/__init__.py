"""Database writes: ratings, cars, photos, merges, deletions, undo and the privacy log."""
