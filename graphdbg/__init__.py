"""A debugger for neural-network graph rewrites."""
