"""Fault injection: load, crashes and a full disk. The run fails if acknowledged data is lost.

clients.py     HTTP clients that record which writes the site acknowledged
fixture.py     a running site with data, and its invariants
scenarios.py   the injected faults
"""
