"""The back ends that run recorded formulas. None of them imports another."""
