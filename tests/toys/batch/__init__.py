"""A queue that is a folder, with one JSON file for each job."""
