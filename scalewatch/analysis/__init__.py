"""Pure conclusions from readings: no I/O, and the clock is passed in."""
