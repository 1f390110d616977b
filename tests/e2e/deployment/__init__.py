"""The site as it is deployed: real processes, each with a database of its own."""
