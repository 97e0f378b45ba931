"""The probe: a short, read-only look from inside one of the user's own running jobs."""
