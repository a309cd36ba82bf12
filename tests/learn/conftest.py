from learn_support import own_workbooks

__all__ = ["own_workbooks"]
