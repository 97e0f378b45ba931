"""Kubernetes pods as jobs."""
