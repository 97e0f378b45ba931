"""Frozen values that every layer shares.

They are named tuples, not dataclasses: those import and build several times faster, which a
status bar and a queue of 100,000 jobs both notice. Durations (`*_seconds`) are measured on the
clock of the system that reported them. Moments (`*_at`) are on this machine's clock unless the
field says otherwise.
"""
