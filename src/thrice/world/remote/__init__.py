"""Tools served over HTTP, by a running endpoint or by a subprocess that is started for each attempt."""

from thrice.world.remote._http import HttpToolset
from thrice.world.remote._process import ProcessToolset
from thrice.world.remote._settings import HttpSettings, HttpTool, ProcessSettings

__all__ = ["HttpSettings", "HttpTool", "HttpToolset", "ProcessSettings", "ProcessToolset"]
