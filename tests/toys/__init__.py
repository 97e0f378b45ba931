"""A batch system and an engine that show how little a new one needs. Both live in files."""
