"""The gateway: a recording proxy between an installed agent or a Python agent and the model."""

from thrice.runtimes.gateway._exchange import AgentDefaults
from thrice.runtimes.gateway._forwarder import describe_route
from thrice.runtimes.gateway._gateway import Gateway, serve_without_model
from thrice.runtimes.gateway._recorder import NamingHook

__all__ = ["AgentDefaults", "Gateway", "NamingHook", "describe_route", "serve_without_model"]
