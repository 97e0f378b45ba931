"""Dask, read over its own protocol with msgpack alone."""
