"""Two graphs in, small patches out. No inner name is trusted: values pair by what they hold."""

from graphdbg.diff.differ import Differ, append_diff
from graphdbg.diff.sources import Recording, append_models, dumps_in

__all__ = ["Differ", "Recording", "append_diff", "append_models", "dumps_in"]
