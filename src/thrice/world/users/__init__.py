"""Users that reply when the agent ends its turn: simulated by a model, or scripted."""

from thrice.world.users._scripted import ReplyRule, ScriptedUser, UserScript
from thrice.world.users._settings import UserSettings, make_user
from thrice.world.users._simulated import STOP_TOKEN, Persona, PromptBuilder, SimulatedUser, get_simulator_version

__all__ = [
    "STOP_TOKEN",
    "Persona",
    "PromptBuilder",
    "ReplyRule",
    "ScriptedUser",
    "SimulatedUser",
    "UserScript",
    "UserSettings",
    "get_simulator_version",
    "make_user",
]
