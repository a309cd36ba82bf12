"""Why another tool missed a fusion, found by writing the site in equal ways until it fuses it."""

from graphdbg.respell.investigation import respell
from graphdbg.respell.result import Respelling

__all__ = ["Respelling", "respell"]
