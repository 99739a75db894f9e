"""Stand-ins for other libraries, with their names and signatures."""
