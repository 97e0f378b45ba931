"""Real systems for the tests to run against. See docs/testing.md."""
