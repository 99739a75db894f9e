"""The public functions on boxes. Each validates, dispatches on the array library and returns."""
