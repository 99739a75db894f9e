"""Every formula, written once as branch-free Python and traced into programs for the back ends."""
