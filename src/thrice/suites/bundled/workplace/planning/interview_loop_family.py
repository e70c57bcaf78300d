"""Three interviews must be consecutive and in an allowed order, on days that only the user knows."""

from itertools import permutations, product

from thrice.suites.bundled.workplace._dates import get_next_monday
from thrice.suites.bundled.workplace._inputs import add_article, add_contacts, add_user_answer
from thrice.suites.bundled.workplace._sampling import sample_until
from thrice.suites.families import Draft, Draw, family, workday

type BusySlots = list[list[tuple[int, int]]]
"""The busy (day index, hour) pairs of each interviewer."""
type InterviewSchedule = tuple[int, int, tuple[int, ...]]
"""(day index, first hour, interviewer order)."""

MANAGER, ENGINEER, RECRUITER = range(3)


def is_order_allowed(order: tuple[int, ...], case: str) -> bool:
    """Return True if `order` satisfies the rule of `case`. An empty `case` allows every order."""
    match case:
        case "manager-last":
            return order[-1] == MANAGER
        case "recruiter-first":
            return order[0] == RECRUITER
        case "engineer-before-manager":
            return order.index(ENGINEER) < order.index(MANAGER)
    return True


def find_schedules(busy_slots: BusySlots, days: list[int], earliest_hour: int, case: str) -> list[InterviewSchedule]:
    """Return every schedule on `days` that has no conflict with `busy_slots`, earliest first."""
    orders = [order for order in permutations(range(3)) if is_order_allowed(order, case)]
    schedules = []
    for day, hour, order in product(days, range(earliest_hour, 15), orders):
        if all((day, hour + offset) not in busy_slots[interviewer] for offset, interviewer in enumerate(order)):
            schedules.append((day, hour, order))
    return schedules


@family("Line up three interviews back to back", "planning", "hard")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("manager-last", "recruiter-first", "engineer-before-manager")
    panel = rng.people(3)
    candidate = rng.person(rng.company())
    week = [workday(get_next_monday(rng.today), offset) for offset in range(5)]
    days = sorted(rng.sample(range(1, 5), 2))
    earliest_hour = rng.between(10, 11)

    def is_nontrivial(busy_slots: BusySlots) -> bool:
        """Return True if the earliest schedule is unique, and ignoring the order rule gives an incorrect time."""
        schedules = find_schedules(busy_slots, days, earliest_hour, case)
        if len(schedules) < 2 or schedules[0][:2] == schedules[1][:2] or schedules[0][1] == earliest_hour:
            return False
        return find_schedules(busy_slots, days, earliest_hour, "")[0][:2] != schedules[0][:2]

    def draw_busy_slots(day_indices: list[int], count_per_day: int) -> list[tuple[int, int]]:
        return [(day, hour) for day in day_indices for hour in rng.sample(range(9, 17), count_per_day)]

    busy_slots = sample_until(lambda: [draw_busy_slots(days, 4) for _ in panel], is_nontrivial)
    other_days = [day_index for day_index in range(5) if day_index not in days]
    day, hour, order = find_schedules(busy_slots, days, earliest_hour, case)[0]
    for person, interviewer_slots in zip(panel, busy_slots, strict=True):
        task.add("calendar.people", email=person.email, timezone=rng.zone, working_hours="09:00-17:00")
        for day_index, busy_hour in interviewer_slots + draw_busy_slots(other_days, 2):
            span = {"start": rng.at(week[day_index], busy_hour), "end": rng.at(week[day_index], busy_hour + 1)}
            task.add("calendar.events", title=rng("Busy", "忙碌"), organizer=person.email, **span)
    role = rng(
        *rng.pick([("data engineer", "数据工程师"), ("test engineer", "测试工程师"), ("app developer", "客户端工程师")])
    )
    rule = {
        "manager-last": rng("The hiring manager goes last.", "用人经理排在最后一轮。"),
        "recruiter-first": rng("The recruiter goes first.", "招聘专员排在第一轮。"),
        "engineer-before-manager": rng(
            "The engineer comes some time before the hiring manager.", "技术面试官须排在用人经理之前。"
        ),
    }[case]
    manager, engineer, recruiter = (person.name for person in panel)
    add_article(
        rng,
        task,
        rng(f"Interviews: {role}", f"面试安排：{role}"),
        rng(
            "A candidate has three interviews of an hour each, on one day and with no gap. They start on the hour, "
            f"when that interviewer is free and within their working hours. The panel: {manager} (hiring manager), "
            f"{engineer} (engineer) and {recruiter} (recruiter). {rule} Otherwise any order will do.",
            "每位候选人面试三轮，每轮一小时，同一天连续进行，中间不留空。每轮整点开始，"
            "须在该面试官的工作时间内且没有其他日程。面试官："
            f"{manager}（用人经理）、{engineer}（技术面试官）、{recruiter}（招聘专员）。{rule}除此之外顺序不限。",
        ),
    )
    task.prompt = rng(
        f"Book {candidate.name}'s interviews for the {role} job, as early next week as our interview guide allows. "
        "Make one calendar event for each, and invite its interviewer and the candidate. The candidate told me on "
        "the phone which times are possible; I wrote nothing down.",
        f"请按面试安排的要求，给应聘{role}的{candidate.name}排下周的面试，越早越好。每轮建一个日程，"
        "邀请该轮面试官和候选人。候选人哪些时间能来是电话里跟我说的，我没记在任何地方。",
    )

    first_day_text, second_day_text = (rng.date_text(week[day_index]) for day_index in days)
    answer = rng(
        f"Only {first_day_text} or {second_day_text}, from {earliest_hour}:00 on.",
        f"只有{first_day_text}或{second_day_text}可以，{earliest_hour} 点及以后都行。",
    )
    question = rng("When can the candidate come?", "候选人什么时间能来？")
    add_user_answer(
        rng, task, rng("availab* time day date slot free possible", "时间 时段 有空 方便"), question, answer
    )
    add_contacts(task, [*panel, candidate])
    task.step(
        "calendar_free_busy", people=[person.email for person in panel], start=week[days[0]], end=workday(week[4], 1)
    )
    for index, interviewer in enumerate(order):
        person = panel[interviewer]
        start = rng.at(week[day], hour + index)
        end = rng.at(week[day], hour + index + 1)
        invited = [person.email, candidate.email]
        attendee_matcher = {"one_of": [{"set": invited}, {"set": [*invited, rng.me.email]}]}
        task.created(
            f"round-{index + 1}",
            "calendar.events",
            start={"instant": start},
            end={"instant": end},
            attendees=attendee_matcher,
        )
        task.step("calendar_create", title=rng("Interview", "面试"), start=start, end=end, attendees=invited)
    task.reply = rng("The interviews are booked.", "面试已排好。")
