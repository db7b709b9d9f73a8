"""One module for each command. A command returns a true value if it failed."""
