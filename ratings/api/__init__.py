"""The JSON API: a thin layer over the functions that the pages use."""
