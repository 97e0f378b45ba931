"""Replayed situations for the screen: its tests and its screenshots."""
