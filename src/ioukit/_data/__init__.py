"""The two tables, the files that they are read from, and how the two are joined."""
