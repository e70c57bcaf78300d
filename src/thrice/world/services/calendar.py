"""One user's calendar, with free/busy information for colleagues and rooms."""

from datetime import datetime, timedelta, tzinfo
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import PositiveInt, model_validator

from thrice.world.kit import (
    Detail,
    Email,
    Line,
    Listing,
    Moment,
    Query,
    Record,
    Ref,
    Service,
    ServiceError,
    Table,
    WallTime,
    Zone,
    localize_datetime,
    tool,
)
from thrice.world.services._shared import DEFAULT_OWNER, Body, EmailList, deduplicate_values, require_status

Response = Literal["accepted", "declined", "tentative"]
_MAX_PERIOD = timedelta(days=62)

type Interval = tuple[datetime, datetime]


class Room(Record):
    name: str = ""
    capacity: PositiveInt = 8
    features: list[str] = []


class Person(Record):
    email: Email
    timezone: Zone | None = None
    working_hours: str | None = None


class Event(Record):
    title: Line
    start: Moment
    end: Moment
    organizer: Email | None = None
    attendees: EmailList = []
    responses: dict[Email, Response] = {}
    room: Annotated[str | None, Ref("rooms")] = None
    location: str | None = None
    description: Detail[str] = ""
    status: Literal["confirmed", "cancelled"] = "confirmed"
    busy: bool = True

    @model_validator(mode="after")
    def _validate_end_after_start(self) -> Self:
        if self.end <= self.start:
            raise ValueError("`end` must be after `start`")
        return self

    def conflicts_with(self, start: datetime, end: datetime) -> bool:
        """Return True if the event is confirmed and overlaps the half-open interval from `start` to `end`."""
        return self.status == "confirmed" and self.start < end and start < self.end


class Calendar(Service):
    version = 1
    events: Table[Event]
    people: Table[Person]
    rooms: Table[Room]
    owner: Email = DEFAULT_OWNER

    @tool(paged=True)
    def search(
        self,
        query: Query = "",
        start: WallTime | None = None,
        end: WallTime | None = None,
        timezone: Zone | None = None,
        cancelled: bool = False,
    ) -> Listing[Event]:
        """List the user's events that overlap a period, earliest first.

        end: Not included; a bare date means 00:00
        timezone: For times given and shown. Default: the user's
        cancelled: List the cancelled events instead
        """
        zone = self._resolve_zone(timezone)
        since, until = _localize_optional_time(start, zone), _localize_optional_time(end, zone)
        if since and until and until <= since:
            raise ServiceError(422, "`end` must be after `start`; for one whole day, end on the next")
        events = []
        for event in self.events.search(query, status="cancelled" if cancelled else "confirmed"):
            overlaps_period = (since is None or since < event.end) and (until is None or event.start < until)
            if overlaps_period and self.owner in self._list_participants(event):
                events.append(event)
        events.sort(key=lambda event: event.start)
        return Listing(events, lambda event: self._serialize_event(event, zone, brief=True))

    @tool
    def get(self, id: str) -> dict[str, Any]:
        """Read one of the user's events."""
        return self._serialize_event(self._get_visible_event(id), self.zone)

    @tool
    def free_busy(
        self, people: EmailList, start: WallTime, end: WallTime, timezone: Zone | None = None
    ) -> dict[str, Any]:
        """When the user and others are busy, each one's time zone and working hours, and the gaps common to all.

        The gaps take no account of working hours.

        people: Email addresses; the user is always included
        timezone: For times given and shown. Default: the user's
        """
        zone = self._resolve_zone(timezone)
        since, until = _localize_period(start, end, zone)
        all_events = self.events.unrestricted()
        busy_events = [event for event in all_events if event.busy and event.conflicts_with(since, until)]
        profiles = {person.email: person for person in self.people}
        known_emails = {self.owner, *profiles}
        for event in all_events:
            known_emails.update(self._list_participants(event))

        calendars = {}
        all_busy_intervals = []
        for email in deduplicate_values([self.owner, *people]):
            if email not in known_emails:
                raise ServiceError(404, f"no calendar is shared for {email}")
            busy_intervals = sorted(
                (event.start, event.end) for event in busy_events if self._is_attending(email, event)
            )
            all_busy_intervals += busy_intervals
            profile = {}
            if email in profiles:
                profile = profiles[email].model_dump(exclude={"id", "email"}, exclude_none=True)
            calendars[email] = profile | {"busy": [_format_interval(*interval, zone) for interval in busy_intervals]}
        free_intervals = _find_free_intervals(all_busy_intervals, since, until)
        return {"calendars": calendars, "all_free": [_format_interval(*interval, zone) for interval in free_intervals]}

    @tool(paged=True)
    def free_rooms(self, start: WallTime, end: WallTime, timezone: Zone | None = None) -> list[Room]:
        """List the rooms that are free for a whole period."""
        since, until = _localize_period(start, end, self._resolve_zone(timezone))
        booked_room_ids = {event.room for event in self.events.unrestricted() if event.conflicts_with(since, until)}
        return [room for room in self.rooms if room.id not in booked_room_ids]

    @tool(writes=True)
    def create(
        self,
        title: Line,
        start: WallTime,
        end: WallTime,
        timezone: Zone | None = None,
        attendees: EmailList | None = None,
        room: str | None = None,
        location: str | None = None,
        description: Body = "",
    ) -> dict[str, Any]:
        """Create an event and invite the attendees. People can be double-booked; rooms cannot.

        timezone: Of start and end. Default: the user's
        room: A room's id
        """
        zone = self._resolve_zone(timezone)
        event = self.events.add(
            title=title,
            start=self._convert_to_service_zone(start, zone),
            end=self._convert_to_service_zone(end, zone),
            organizer=self.owner,
            attendees=deduplicate_values(attendees or []),
            room=room or None,
            location=location,
            description=description,
        )
        self._validate_room_booking(event)
        return self._serialize_event(event, zone)

    @tool(writes=True)
    def update(
        self,
        id: str,
        title: Line | None = None,
        start: WallTime | None = None,
        end: WallTime | None = None,
        timezone: Zone | None = None,
        attendees: EmailList | None = None,
        room: str | None = None,
        location: str | None = None,
        description: Body | None = None,
    ) -> dict[str, Any]:
        """Change an event that the user organises. A new start without a new end keeps the length.

        attendees: Replaces the whole list
        room: A room's id, or "" to give the room up
        """
        old_event = self._get_editable_event(id)
        zone = self._resolve_zone(timezone)
        new_start = self._convert_to_service_zone(start, zone)
        if new_start and not end:
            end = new_start + (old_event.end - old_event.start)
        self.events.patch(
            id,
            title=title,
            start=new_start,
            end=self._convert_to_service_zone(end, zone),
            attendees=None if attendees is None else deduplicate_values(attendees),
            location=location,
            description=description,
        )
        room_id = old_event.room
        if room is not None:
            room_id = room or None
        event = self.events.update(id, room=room_id)
        if start or end or room or attendees:
            self._validate_room_booking(event)
        return self._serialize_event(event, zone)

    @tool(writes=True)
    def cancel(self, id: str) -> dict[str, Any]:
        """Cancel an event that the user organises, for everyone. It cannot be restored."""
        return self._serialize_event(self.events.update(self._get_editable_event(id).id, status="cancelled"), self.zone)

    @tool(writes=True)
    def respond(self, id: str, response: Response) -> dict[str, Any]:
        """Answer an invitation."""
        event = self._get_visible_event(id)
        require_status(id, event.status, "confirmed")
        if self._get_organizer(event) == self.owner:
            raise ServiceError(409, f"the user organises {id}, so there is no invitation to answer")
        return self._serialize_event(
            self.events.update(id, responses={**event.responses, self.owner: response}), self.zone
        )

    def _resolve_zone(self, name: str | None) -> tzinfo:
        return ZoneInfo(name) if name else self.zone

    def _convert_to_service_zone(self, time: datetime | None, zone: tzinfo) -> datetime | None:
        """Interpret `time` in `zone` and convert it to `self.zone`, so that each instant has one stored form."""
        if time is None:
            return None
        return _localize_time(time, zone).astimezone(self.zone)

    def _get_organizer(self, event: Event) -> str:
        return event.organizer or self.owner

    def _list_participants(self, event: Event) -> list[str]:
        return [self._get_organizer(event), *event.attendees]

    def _is_attending(self, email: str, event: Event) -> bool:
        return email in self._list_participants(event) and event.responses.get(email) != "declined"

    def _serialize_event(self, event: Event, zone: tzinfo, brief: bool = False) -> dict[str, Any]:
        return {
            **event.to_visible_json(brief=brief),
            **_format_interval(event.start, event.end, zone),
            "organizer": self._get_organizer(event),
        }

    def _get_visible_event(self, id: str) -> Event:
        if self.owner not in self._list_participants(self.events[id]):
            raise ServiceError(403, f"{id} is on someone else's calendar")
        return self.events[id]

    def _get_editable_event(self, id: str) -> Event:
        event = self._get_visible_event(id)
        if self._get_organizer(event) != self.owner:
            raise ServiceError(403, f"only the organizer, {event.organizer}, can change {id}")
        require_status(id, event.status, "confirmed")
        return event

    def _validate_room_booking(self, event: Event) -> None:
        """Raise `ServiceError` (409) if the room of `event` is too small or already booked."""
        if not event.room:
            return
        participant_count = len(set(self._list_participants(event)))
        capacity = self.rooms[event.room].capacity
        if participant_count > capacity:
            raise ServiceError(409, f"{event.room} seats {capacity}, and the event has {participant_count} people")
        for other in self.events.unrestricted():
            if other.id != event.id and other.room == event.room and other.conflicts_with(event.start, event.end):
                interval = _format_interval(other.start, other.end, self.zone)
                raise ServiceError(409, f"{event.room} is taken from {interval['start']} to {interval['end']}")


def _localize_optional_time(time: datetime | None, zone: tzinfo) -> datetime | None:
    return None if time is None else _localize_time(time, zone)


def _localize_time(time: datetime, zone: tzinfo) -> datetime:
    try:
        return localize_datetime(time, zone)
    except ValueError as error:
        raise ServiceError(422, str(error)) from error


def _localize_period(start: datetime, end: datetime, zone: tzinfo) -> Interval:
    since, until = _localize_time(start, zone), _localize_time(end, zone)
    if not timedelta() < until - since <= _MAX_PERIOD:
        raise ServiceError(422, f"`end` must be after `start`, by at most {_MAX_PERIOD.days} days")
    return since, until


def _format_interval(start: datetime, end: datetime, zone: tzinfo) -> dict[str, str]:
    return {"start": start.astimezone(zone).isoformat(), "end": end.astimezone(zone).isoformat()}


def _find_free_intervals(busy_intervals: list[Interval], since: datetime, until: datetime) -> list[Interval]:
    free_intervals = []
    free_start = since
    # The empty sentinel interval at `until` closes the last free interval.
    for busy_start, busy_end in [*sorted(busy_intervals), (until, until)]:
        if free_start < busy_start:
            free_intervals.append((free_start, busy_start))
        free_start = max(free_start, busy_end)
    return free_intervals
