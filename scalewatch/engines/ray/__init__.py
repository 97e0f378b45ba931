"""Ray, read through its dashboard."""
