"""One module for each family of commands. What is slow to import is imported inside the command."""
