"""Theme files. They ship as `graphdbg.themes`."""
