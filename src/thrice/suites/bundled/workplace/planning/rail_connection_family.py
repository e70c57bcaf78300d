"""The latest connection in the timetable is invalidated by a footnote, or by a mail message from the host."""

from typing import NamedTuple

from thrice.suites.bundled.workplace._dates import format_time, get_next_monday
from thrice.suites.bundled.workplace._inputs import add_inbox_messages
from thrice.suites.bundled.workplace._sampling import sample_until
from thrice.suites.families import Draft, Draw, family, pdf, workday

WEEKDAYS = ["Mondays", "Tuesdays", "Wednesdays", "Thursdays", "Fridays"]
MIN_TRANSFER_MINUTES = 6


class Train(NamedTuple):
    departure: int
    arrival: int


type Timetable = tuple[list[Train], list[Train]]
"""The trains of the first leg and of the second leg."""


def find_journeys(timetable: Timetable, transfer_minutes: int, deadline: int) -> list[tuple[Train, Train]]:
    """Return the train pairs that arrive by `deadline`, sorted by latest departure and then by earliest arrival."""
    journeys = []
    for first_train in timetable[0]:
        for second_train in timetable[1]:
            if first_train.arrival + transfer_minutes <= second_train.departure and second_train.arrival <= deadline:
                journeys.append((first_train, second_train))
    return sorted(journeys, key=lambda pair: (-pair[0].departure, pair[1].arrival))


@family("Plan the latest train journey that arrives in time", "planning", "hard")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("not-that-day", "engineering-works", "long-change")
    stations = rng(["Ashby", "Kelston", "Marwick", "Dunmore"], ["Linxi", "Heyang", "Yunpu", "Anqiao"])
    home, hub, destination, other_station = rng.shuffled(stations)
    weekday = rng.between(0, 4)
    visit_start = rng.between(720, 810, 15)
    walk_minutes = rng.between(20, 40, 5)
    day = workday(get_next_monday(rng.today), weekday)
    delay_minutes = rng.between(15, 30, 5)
    is_rescheduled = rng.chance()
    check_in_minutes = rng.between(5, 15, 5)
    transfer_minutes = 20 if case == "long-change" else MIN_TRANSFER_MINUTES
    deadline = visit_start - walk_minutes - check_in_minutes

    def draw_trains(first_departure: int) -> list[Train]:
        times = [first_departure + 35 * index + rng.between(0, 20) for index in range(9)]
        return [Train(time, time + rng.between(48, 75)) for time in times]

    def apply_notes(timetable: Timetable) -> Timetable:
        first_leg, second_leg = timetable
        if case == "not-that-day":
            _, cancelled_train = find_journeys(timetable, MIN_TRANSFER_MINUTES, deadline)[0]
            second_leg = [train for train in second_leg if train != cancelled_train]
        elif case == "engineering-works":
            second_leg = [Train(train.departure, train.arrival + delay_minutes) for train in second_leg]
        return first_leg, second_leg

    def is_nontrivial(timetable: Timetable) -> bool:
        """Return True if arrival times are distinct, and ignoring the footnotes selects an incorrect first train."""
        expected = find_journeys(apply_notes(timetable), transfer_minutes, deadline)
        has_distinct_arrivals = len(dict.fromkeys(train.arrival for train in timetable[1])) == len(timetable[1])
        return (
            has_distinct_arrivals and expected[0][0] != find_journeys(timetable, MIN_TRANSFER_MINUTES, deadline)[0][0]
        )

    timetable = sample_until(lambda: (draw_trains(420), draw_trains(500)), is_nontrivial)
    first_train, second_train = find_journeys(apply_notes(timetable), transfer_minutes, deadline)[0]
    train_numbers = [
        {train.departure: rng.id(prefix, 3).replace("-", "") for train in trains}
        for prefix, trains in zip("RK", timetable, strict=True)
    ]
    naive_connection = find_journeys(timetable, MIN_TRANSFER_MINUTES, deadline)[0][1]
    note_marks = {
        (0, first_train.departure): "b",
        (1, naive_connection.departure): "a" if case == "not-that-day" else "b",
    }
    for train in (timetable[0][0], timetable[0][-1]):
        if train != first_train:
            note_marks[0, train.departure] = "a"
    page = ["REGIONAL RAIL TIMETABLE, MONDAY TO FRIDAY", "See page 2 for notes."]
    for leg, (source, target) in enumerate([(home, hub), (hub, destination)]):
        page += ["", f"{source} to {target}", "Train   Leaves  Arrives Note"]
        for departure, arrival in timetable[leg]:
            mark = note_marks.get((leg, departure), "")
            page.append(f"{train_numbers[leg][departure]:<8}{format_time(departure):<8}{format_time(arrival):<8}{mark}")
    works_day = day if case == "engineering-works" else workday(day, rng.pick([-1, 1]))
    notes = [
        "NOTES",
        f"a  Does not run on {WEEKDAYS[weekday]}.",
        f"b  Does not run on {WEEKDAYS[(weekday + rng.between(1, 4)) % 5]}.",
        f"Allow at least 6 minutes to change trains, but 20 at {hub if case == 'long-change' else other_station}.",
        f"Works on {works_day}: trains reach {destination} {delay_minutes} minutes later than shown.",
    ]
    task.attachments["timetable.pdf"] = pdf(page, notes)
    client_company = rng.company()
    client = client_company.name
    host = rng.person(client_company)
    booked_start, proposed_start = (
        (visit_start + 60, visit_start) if is_rescheduled else (visit_start, visit_start - 60)
    )
    title = rng(f"Visit to {client}", f"拜访{client}")
    directions = rng(
        f"Their office is {walk_minutes} minutes from {destination} station.",
        f"对方办公室距 {destination} 站 {walk_minutes} 分钟路程。",
    )
    visit_id = task.add(
        "calendar.events", title=title, start=rng.at(day, 0, booked_start), end=rng.at(day, 16), description=directions
    )
    call_title = rng(f"Call to prepare for {client}", f"{client}拜访准备会")
    previous_day = workday(day, -1)
    task.add("calendar.events", title=call_title, start=rng.at(previous_day, 14), end=rng.at(previous_day, 15))
    question = rng(
        f"Could we start at {format_time(proposed_start)}? I will confirm. Either way, be at our door "
        f"{check_in_minutes} minutes before we start, to get your pass.",
        f"能否改到 {format_time(proposed_start)} 开始？我稍后确认。不管几点开始，都请提前 {check_in_minutes} "
        "分钟到门口办访客证。",
    )
    confirmation = rng("The earlier start is confirmed.", "提前开始的事定下来了。")
    retraction = rng("I could not get a room earlier, so we keep the old time.", "没订到更早的会议室，还是按原定时间。")
    subject = rng("Your visit", "来访安排")
    add_inbox_messages(
        rng, task, (host, subject, question), (host, subject, confirmation if is_rescheduled else retraction)
    )
    task.prompt = rng(
        f"I am going by train from {home} to my visit to {client}. From this timetable, find the latest departure that "
        "gets me to their door on time, with the connection that arrives first. Add one calendar event, from that "
        "departure until the second train really arrives, with both train numbers in its title. They have "
        "mailed me about the visit.",
        f"我要从 {home} 站坐火车去拜访{client}。请根据这份英文时刻表，找出能准时到对方办公室的最晚一班车，"
        "换乘选最早到达的那趟。然后建一个日程，从第一趟车发车到第二趟车实际到站，标题里写上两个车次。"
        "对方为这次拜访发过邮件。",
    )

    trains = [train_numbers[0][first_train.departure], train_numbers[1][second_train.departure]]
    start = rng.at(day, 0, first_train.departure)
    end = rng.at(day, 0, second_train.arrival)
    task.created(
        "journey", "calendar.events", title={"mentions": trains}, start={"instant": start}, end={"instant": end}
    )
    task.allow("calendar.events", "updated", id=visit_id, start={"instant": rng.at(day, 0, visit_start)})
    task.step("calendar_search", query=client)
    task.step("calendar_get", id=visit_id)
    task.step("calendar_create", title=rng.joined(trains), start=start, end=end)
    task.reply = rng("The journey is in your calendar.", "行程已加到日历。")
