"""PBS, known only by what it writes in logs."""
