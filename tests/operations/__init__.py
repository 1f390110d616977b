"""The `carsite` package, called in this process."""
