"""Turns a `Sheet` into ratings or cars, without the database."""
