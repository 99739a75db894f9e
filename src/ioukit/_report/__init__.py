"""Pictures and pages. Their libraries are imported only when one is made."""
