"""An engine whose scheduler is a file, with one line for each worker."""
