"""Sample models. They ship as `graphdbg.samples`."""
