"""Dask Gateway: clusters that a server starts and scales for the user."""
