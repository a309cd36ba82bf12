"""Pictures and pages to share. They show what the terminal shows, in the same themes."""

from graphdbg.export.page import export_html
from graphdbg.export.pictures import export_picture

__all__ = ["export_html", "export_picture"]
