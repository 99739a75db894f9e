"""The `ioukit` command: arguments, printing and exit status."""
