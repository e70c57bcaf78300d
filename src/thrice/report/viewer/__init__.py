"""The web front end for runs and audits: a local server with live updates, or a static site."""

from thrice.report.viewer._server import Viewer
from thrice.report.viewer._static import write_site

__all__ = ["Viewer", "write_site"]
