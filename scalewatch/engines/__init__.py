"""One adapter per kind of scheduler."""
