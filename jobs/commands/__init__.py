"""One module for each command of the `decant` program."""
