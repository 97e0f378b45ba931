"""Concurrent polling, shared readings and history. It produces the assessment."""
