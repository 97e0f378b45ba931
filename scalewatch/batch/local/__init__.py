"""The user's worker processes on this machine, as jobs."""
