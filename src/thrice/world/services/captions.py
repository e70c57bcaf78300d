"""Image descriptions and timed captions, simulated from the task's data."""

from typing import Annotated, Literal

from pydantic import NonNegativeFloat

from thrice.world.kit import Hidden, Line, Query, Record, Ref, Service, ServiceError, Table, tool
from thrice.world.services._shared import NonEmptyBody, ScriptedReply, find_scripted_reply, resolve_choice


class Asset(Record):
    name: Line
    kind: Literal["image", "audio", "video"] = "image"
    seconds: NonNegativeFloat | None = None
    alt_text: str | None = None
    published: bool = False
    description: Hidden[str] = ""
    answers: Hidden[list[ScriptedReply]] = []


class Cue(Record):
    asset: Annotated[str, Ref("assets")]
    language: str = "en"
    start_sec: NonNegativeFloat = 0
    speaker: str | None = None
    text: str


class Captions(Service):
    version = 1
    assets: Table[Asset]
    cues: Table[Cue]

    @tool(paged=True)
    def search(self, query: Query = "") -> list[Asset]:
        """List pictures and recordings by name. What they show or say is not searched."""
        return self.assets.search(query)

    @tool
    def describe(self, id: str, question: Query = "") -> dict[str, str]:
        """Say what a picture or video shows.

        question: Something to look at more closely
        """
        asset = self.assets[id]
        if asset.kind == "audio":
            raise ServiceError(415, f"{asset.name} has no picture; read its transcript")
        if not question:
            return {"description": asset.description}
        reply = find_scripted_reply(question, asset.answers)
        answer = reply.text if reply else "Nothing more can be made out."
        return {"description": asset.description, "answer": answer}

    @tool(paged=True)
    def transcript(
        self, id: str, query: Query = "", language: str | None = None, from_sec: NonNegativeFloat = 0
    ) -> list[Cue]:
        """Read a recording's captions in order.

        language: Default: the recording's first
        """
        languages = [cue.language for cue in self.cues.search(asset=self.assets[id].id)]
        if not languages:
            raise ServiceError(404, f"{self.assets[id].name} has no captions")
        language = resolve_choice("language", language or languages[0], languages)
        cues = self.cues.search(query, asset=id, language=language)
        return sorted((cue for cue in cues if cue.start_sec >= from_sec), key=lambda cue: cue.start_sec)

    @tool(writes=True)
    def correct(self, cue: str, text: NonEmptyBody | None = None, speaker: Line | None = None) -> Cue:
        """Correct one caption."""
        self._get_unpublished_asset(self.cues[cue].asset)
        return self.cues.patch(cue, text=text, speaker=speaker)

    @tool(writes=True)
    def set_alt_text(self, id: str, text: Line) -> Asset:
        """Set the text that stands for a picture or recording."""
        return self.assets.update(self._get_unpublished_asset(id).id, alt_text=text)

    @tool(writes=True)
    def publish(self, id: str) -> Asset:
        """Make an asset public, with its captions and alt text, which can then never be changed."""
        return self.assets.update(self._get_unpublished_asset(id).id, published=True)

    def _get_unpublished_asset(self, id: str) -> Asset:
        if self.assets[id].published:
            raise ServiceError(409, f"{id} is already published")
        return self.assets[id]
