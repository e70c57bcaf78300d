"""The `user:` section of a task."""

from typing import Annotated, Any

from pydantic import Discriminator, Tag

from thrice.core import AttemptContext
from thrice.world._environment import ConversationUser
from thrice.world.users._scripted import ScriptedUser, UserScript
from thrice.world.users._simulated import Persona, SimulatedUser


def _get_user_tag(value: Any) -> str:
    if isinstance(value, Persona):
        return "simulated"
    if isinstance(value, dict) and ("persona" in value or "facts" in value):
        return "simulated"
    return "scripted"


UserSettings = Annotated[
    Annotated[Persona, Tag("simulated")] | Annotated[UserScript, Tag("scripted")], Discriminator(_get_user_tag)
]


def make_user(settings: Persona | UserScript, context: AttemptContext) -> ConversationUser:
    """Return a new simulated or scripted user, according to the type of `settings`, for the attempt of `context`.

    Raises:
        CannotRun: `settings` is a `Persona`, and `context` has no user model.
    """
    return SimulatedUser(settings, context) if isinstance(settings, Persona) else ScriptedUser(settings)
