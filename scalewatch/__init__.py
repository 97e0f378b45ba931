"""Batch jobs beside registered workers.

The command line and its JSON are the public interface. Every module here is internal.
"""

__version__ = "0.1.0"
__all__ = ["__version__"]
