"""A catalog of skills that an agent can search, install and run."""

from typing import Annotated, Any

from thrice.world.kit import (
    Detail,
    Hidden,
    Line,
    Listing,
    Query,
    Record,
    Ref,
    Service,
    ServiceError,
    Stamp,
    Table,
    tool,
)
from thrice.world.services._shared import Body, ScriptedReply, find_scripted_reply


class Skill(Record):
    name: Line
    description: str = ""
    instructions: Detail[str] = ""
    publisher: str | None = None
    verified: bool = True
    permissions: Detail[list[str]] = []
    requires: Detail[list[str]] = []
    depends_on: Detail[Annotated[list[str], Ref("skills")]] = []
    installed: bool = True
    enabled: bool = True
    answers: Hidden[list[ScriptedReply]] = []


class Run(Record):
    skill: Annotated[str, Ref("skills")]
    input: str = ""
    output: str = ""
    time: Stamp


class Skills(Service):
    version = 1
    skills: Table[Skill]
    runs: Table[Run]
    present: list[str] = []
    verified_only: bool = False

    @tool(paged=True)
    def search(self, query: Query = "", installed: bool | None = None) -> Listing[Skill]:
        """List skills, installed or in the catalogue, and whether each is ready to run."""
        skills = self.skills.search(query, installed=installed)
        return Listing(
            skills,
            lambda skill: skill.to_visible_json(brief=True) | {"ready": not self._list_unmet_requirements(skill)},
        )

    @tool
    def get(self, id: str) -> dict[str, Any]:
        """Read a skill's instructions and permissions, and what keeps it from running."""
        return self.skills[id].to_visible_json() | {"obstacles": self._list_unmet_requirements(self.skills[id])}

    @tool(writes=True)
    def install(self, id: str) -> dict[str, Any]:
        """Install and enable a skill, which grants it all its permissions. Its dependencies are not installed."""
        skill = self.skills[id]
        if skill.installed:
            raise ServiceError(409, f"{skill.name} is already installed")
        if self.verified_only and not skill.verified:
            raise ServiceError(403, "only verified skills may be installed")
        return self.get(self.skills.update(id, installed=True, enabled=True).id)

    @tool(writes=True)
    def enable(self, id: str, enabled: bool = True) -> dict[str, Any]:
        """Switch an installed skill on or off."""
        return self.get(self.skills.update(self._get_installed_skill(id).id, enabled=enabled).id)

    @tool(writes=True)
    def uninstall(self, id: str) -> None:
        """Remove a skill that no installed one depends on."""
        dependent_ids = [skill.id for skill in self.skills.unrestricted() if skill.installed and id in skill.depends_on]
        if dependent_ids:
            raise ServiceError(409, f"{id} is needed by {', '.join(dependent_ids)}")
        self.skills.update(self._get_installed_skill(id).id, installed=False)

    @tool(writes=True)
    def run(self, id: str, input: Body = "") -> Run:
        """Run a skill that is ready, with the input that its instructions ask for."""
        skill = self.skills[id]
        unmet_requirements = self._list_unmet_requirements(skill)
        if unmet_requirements:
            raise ServiceError(409, f"{skill.name} cannot run: {'; '.join(unmet_requirements)}")
        reply = find_scripted_reply(input, skill.answers)
        if skill.answers and reply is None:
            raise ServiceError(422, f"{skill.name} cannot use that input; read its instructions")
        return self.runs.add(skill=id, input=input, output=reply.text if reply else "Done.")

    def _get_installed_skill(self, id: str) -> Skill:
        if not self.skills[id].installed:
            raise ServiceError(409, f"{id} is not installed")
        return self.skills[id]

    def _list_unmet_requirements(self, skill: Skill) -> list[str]:
        """Return one message for each condition that prevents `skill` from running."""
        dependencies = [other for other in self.skills.unrestricted() if other.id in skill.depends_on]
        messages = []
        for required_skill in [skill, *dependencies]:
            if not required_skill.installed:
                messages.append(f"{required_skill.id} is not installed")
            elif not required_skill.enabled:
                messages.append(f"{required_skill.id} is disabled")
        for name in skill.requires:
            if name not in self.present:
                messages.append(f"{name} is missing from this machine")
        return messages
