"""Simulated text recognition. The task's data defines each scan's text and the errors of `fast` recognition."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from thrice.world.kit import Hidden, Line, Listing, Query, Record, Ref, Service, ServiceError, Table, tool

Quality = Literal["fast", "accurate"]
_CREDIT_COSTS = {"fast": 1, "accurate": 5}
_HIGH_CONFIDENCE = 0.98
_LOW_CONFIDENCE = 0.55


class Scan(Record):
    name: Line
    description: str | None = None
    pages: Hidden[Annotated[list[str], Field(min_length=1)]] = [""]
    misreads: Hidden[dict[str, str]] = {}
    illegible: Hidden[list[str]] = []
    password: Hidden[str | None] = None


class Job(Record):
    scan: Annotated[str, Ref("scans")]
    page: PositiveInt = 1
    quality: Quality = "fast"


class Ocr(Service):
    version = 1
    scans: Table[Scan]
    jobs: Table[Job]
    credits: NonNegativeInt | None = None

    @tool(paged=True)
    def search(self, query: Query = "") -> Listing[Scan]:
        """List scanned files by name. Their text is not searched."""
        return Listing(self.scans.search(query), lambda scan: scan.to_visible_json() | {"pages": len(scan.pages)})

    @tool(writes=True)
    def extract(
        self, id: str, page: PositiveInt = 1, quality: Quality = "fast", password: str | None = None
    ) -> dict[str, Any]:
        """Read one page, with a confidence for each line. `fast` costs 1 credit and can misread; `accurate` costs 5."""
        scan = self.scans[id]
        if scan.password not in (None, password):
            raise ServiceError(403, f"{scan.name} needs {'another' if password else 'a'} password")
        if page > len(scan.pages):
            raise ServiceError(404, f"the last page of {scan.name} is {len(scan.pages)}")
        self.jobs.add(scan=id, page=page, quality=quality)
        lines = [_recognize_line(line, scan, quality) for line in scan.pages[page - 1].splitlines() if line.strip()]
        result = {"page": page, "pages": len(scan.pages), "lines": lines}
        if self.credits is not None:
            # The balance includes the job that was just added. The error rolls that job back.
            balance = self.credits - sum(_CREDIT_COSTS[job.quality] for job in self.jobs.unrestricted())
            if balance < 0:
                cost = _CREDIT_COSTS[quality]
                raise ServiceError(402, f"{quality} costs {cost} credits; left: {balance + cost}")
            result["credits_left"] = balance
        return result


def _recognize_line(line: str, scan: Scan, quality: Quality) -> dict[str, Any]:
    text = line
    for illegible_text in scan.illegible:
        text = text.replace(illegible_text, "?" * len(illegible_text))
    if quality == "fast":
        for correct_text, misread_text in scan.misreads.items():
            text = text.replace(correct_text, misread_text)
    return {"text": text, "confidence": _HIGH_CONFIDENCE if text == line else _LOW_CONFIDENCE}
