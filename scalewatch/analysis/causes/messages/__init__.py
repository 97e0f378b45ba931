"""The lines that mean something in a worker's log, as the software that writes them words them."""
