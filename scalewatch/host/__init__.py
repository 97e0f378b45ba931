"""This machine: commands, files, sockets and text from outside, each within a deadline or limit."""
