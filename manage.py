#!/usr/bin/env python3
"""Run a carsite command from a checkout."""

from carsite.cli import main

if __name__ == "__main__":
    main()
