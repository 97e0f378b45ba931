"""The parts of tests/run.py. Standard library only: they run before anything is installed."""
