"""Find the earliest slot across three time zones. A mail message changes an attendee or their availability."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from thrice.suites.bundled.workplace._inputs import add_received_message
from thrice.suites.families import Draft, Draw, at, family, filler, workday

HOUR = timedelta(hours=1)


@family("Book the earliest meeting that suits three time zones", "planning", "hard")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("stand-in", "day-off", "withdrawn")
    rng.zone = rng("Europe/London", "Asia/Shanghai")
    rng.now = rng.at(rng.today, 9)
    lead, expert, deputy = rng.people(3)
    near_zone, far_zone = rng(("Europe/Berlin", "America/New_York"), ("Asia/Kolkata", "Europe/Berlin"))
    working_hours = {
        rng.me: (rng.zone, 9, 19),
        lead: (near_zone, 9, 19),
        expert: (far_zone, 8, 17),
        deputy: (far_zone, 9, 17),
    }
    days = [workday(rng.today, offset) for offset in range(2, 7)]
    topic = rng(*rng.pick([("Pricing review", "定价评审"), ("Launch review", "上线评审"), ("Risk review", "风险评审")]))
    for person, (zone, start_hour, end_hour) in working_hours.items():
        task.add(
            "calendar.people", email=person.email, timezone=zone, working_hours=f"{start_hour:02}:00-{end_hour}:00"
        )
        task.add("contacts.contacts", name=person.name, email=person.email, company=rng.firm.name)
    busy_starts: dict[str, list[datetime]] = {person.email: [] for person in working_hours}

    def add_busy_event(email: str, start: datetime) -> None:
        busy_starts[email].append(start)
        task.add(
            "calendar.events", title=rng("Project work", "项目工作"), start=start, end=start + HOUR, organizer=email
        )

    def find_free_slots(guest_email: str) -> list[datetime]:
        slots = [rng.at(day, 9, 30 * half_hours).astimezone(UTC) for day in days for half_hours in range(19)]
        for person, (zone, start_hour, end_hour) in working_hours.items():
            if person.email in (rng.me.email, lead.email, guest_email):
                spans = [(at(day, start_hour, 0, zone), at(day, end_hour, 0, zone)) for day in days]
                slots = [slot for slot in slots if any(start <= slot <= end - HOUR for start, end in spans)]
                slots = [
                    slot
                    for slot in slots
                    if all(abs(slot - busy_start) >= HOUR for busy_start in busy_starts[person.email])
                ]
        return slots

    for person in working_hours:
        for day in rng.sample(days[:3], 2):
            add_busy_event(person.email, rng.at(day, rng.between(11, 17), rng.pick([0, 30])))
    first_day = find_free_slots(expert.email)[0].astimezone(ZoneInfo(rng.zone)).date()
    guest = deputy if case == "stand-in" else expert
    start = next(slot for slot in find_free_slots(guest.email) if case != "day-off" or slot.date() != first_day)

    absence_text = rng(
        f"I am off on {rng.date_text(first_day)}, although my calendar does not show it yet.",
        f"我{rng.date_text(first_day)}请假，日历上还没来得及标。",
    )
    follow_up_text = {
        "stand-in": rng(
            f"I have left the project. Invite {deputy.name} instead of me.",
            f"我已调离这个项目，请改邀{deputy.name}，不用再邀请我。",
        ),
        "day-off": rng("The agenda looks fine. My last mail still stands.", "议程没问题，上一封邮件说的安排不变。"),
        "withdrawn": rng("My day off is cancelled, so go by my calendar.", "我的假取消了，以日历为准就行。"),
    }[case]
    message_ids = [
        add_received_message(rng, task, expert, topic, body, age_days)
        for age_days, body in [(4, absence_text), (1, follow_up_text)]
    ]
    filler(rng, task, "mail.messages", 8)
    task.prompt = rng(
        f'Book an hour called "{topic}" for me, {lead.name} and {expert.name}, as early as possible from '
        f"{rng.date_text(days[0])} on. It must start on the hour or half hour on a weekday, within everyone's own "
        "working hours, and clash with nothing. There has been mail about it, which counts over what I say here.",
        f"帮我约{lead.name}和{expert.name}开一小时的会，标题写“{topic}”，从{rng.date_text(days[0])}起越早越好。"
        "要在工作日的整点或半点开始，落在每个人当地的工作时间内，也不能和已有日程冲突。这件事有过邮件往来，"
        "以邮件为准。",
    )

    invited = [lead.email, guest.email]
    task.created(
        "booked",
        "calendar.events",
        title={"contains": topic},
        start={"instant": start},
        end={"instant": start + HOUR},
        attendees={"one_of": [{"set": invited}, {"set": [*invited, rng.me.email]}]},
    )

    task.step("mail_search", query=topic)
    for message_id in message_ids:
        task.step("mail_get", id=message_id)
    task.step("contacts_search")
    task.step("calendar_free_busy", people=invited, start=days[0], end=workday(days[-1], 1))
    task.step("calendar_create", title=topic, start=start, end=start + HOUR, attendees=invited)
    task.reply = rng(f"Booked with {lead.name} and {guest.name}.", f"已约好{lead.name}和{guest.name}。")
