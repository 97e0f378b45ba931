"""One adapter per batch system."""
