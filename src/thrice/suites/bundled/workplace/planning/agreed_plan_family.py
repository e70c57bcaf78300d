"""A plan was created and amended over several sessions, which also contain suggestions that the user rejected."""

from datetime import timedelta

from thrice.suites.bundled.workplace._dates import get_next_monday
from thrice.suites.families import Draft, Draw, family, filler, workday

STEPS = [
    ("Sign the venue contract", "签场地合同"),
    ("Send the invitations", "发邀请函"),
    ("Confirm the speakers", "确认演讲嘉宾"),
    ("Order the banners", "订展板"),
    ("Book the photographer", "约摄影师"),
]


@family("Turn a plan from earlier conversations into tasks", "planning", "hard", tags=["surface:sessions"])
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("date-moved", "step-dropped", "handed-over")
    event, other_event = rng.sample(
        rng(["partner summit", "user conference", "press day"], ["合作伙伴峰会", "用户大会", "媒体日"]), 2
    )
    *owners, newcomer = rng.people(5)
    *steps, rejected_step = rng.shuffled([rng(*step) for step in STEPS])
    event_day = workday(get_next_monday(rng.day(56)), rng.between(1, 3))
    lead_weeks = rng.sample(range(2, 7), 4)
    postponed_day = workday(event_day, rng.between(3, 8))

    def add_session(title: str, age_days: int, *turns: str) -> str:
        start = rng.ago(age_days)
        session_id = task.add("sessions.sessions", title=title, user=rng.me.name, updated=start + timedelta(minutes=9))
        for index, text in enumerate(turns):
            role = "assistant" if index % 2 else "user"
            task.add("sessions.turns", session=session_id, role=role, text=text, time=start + timedelta(minutes=index))
        return session_id

    def build_plan_turns(name: str, date_text: str, step_lead_weeks: list[int]) -> list[str]:
        lines = [
            rng(
                f"{step}: {person.name}, {weeks_before} weeks before.",
                f"{step}：{person.name}，提前 {weeks_before} 周。",
            )
            for step, person, weeks_before in zip(steps, owners, step_lead_weeks, strict=True)
        ]
        return [
            rng(f"The {name} is on {date_text}. Draft a plan.", f"{name}定在{date_text}，帮我拟个计划。"),
            "\n".join(lines),
        ]

    acknowledgement = rng("Noted.", "好的，记下了。")
    approval = rng("Agreed.", "就这么定。")
    amendment = rng(
        f'Make "{steps[1]}" one week earlier than that. The rest is agreed.', f"“{steps[1]}”再提早一周，其余就这么定。"
    )
    plan_session_id = add_session(
        rng("Event planning", "活动筹备"),
        14,
        *build_plan_turns(event, rng.date_text(event_day), lead_weeks),
        amendment,
        acknowledgement,
    )
    add_session(
        rng("Event planning, again", "又一场活动筹备"),
        6,
        *build_plan_turns(other_event, rng.date_text(event_day + timedelta(21)), lead_weeks[::-1]),
        approval,
    )
    change = {
        "date-moved": rng(
            f"it has moved to {rng.date_text(postponed_day)}; same lead times",
            f"改到{rng.date_text(postponed_day)}了，提前量不变",
        ),
        "step-dropped": rng(f"{owners[2].name}'s step is no longer needed", f"{owners[2].name}那一项不用做了"),
        "handed-over": rng(
            f"{newcomer.name} takes over from {owners[2].name}", f"{owners[2].name}的事改由{newcomer.name}接手"
        ),
    }[case]
    travel_session_id = add_session(
        rng("Travel booking", "订差旅"),
        9,
        rng("Is the early train still the cheapest?", "早班车还是最便宜的吗？"),
        rng("Yes, by a little.", "是的，便宜一点。"),
        rng(f"By the way, about the {event}: {change}.", f"对了，{event}有个变化：{change}。"),
        acknowledgement,
    )
    review_session_id = add_session(
        rng("Weekly review", "每周回顾"),
        3,
        rng(f"Is anything missing for the {event}?", f"{event}还有什么遗漏吗？"),
        rng(
            f'We could add "{rejected_step}", and do "{steps[3]}" a week later.',
            f"可以加一项“{rejected_step}”，再把“{steps[3]}”推后一周。",
        ),
        rng("No to the first. Yes to the second.", "第一条不用，第二条可以。"),
        acknowledgement,
    )
    lead_weeks[1], lead_weeks[3] = lead_weeks[1] + 1, lead_weeks[3] - 1
    if case == "date-moved":
        event_day = postponed_day
    elif case == "handed-over":
        owners[2] = newcomer
    task.add("todo.tasks", title=steps[0], project=event, assignee=owners[0].name, status="done")
    task.add("todo.tasks", title=steps[1], project=other_event, assignee=owners[1].name)
    filler(rng, task, "todo.tasks", 5)
    task.prompt = rng(
        f"We worked out the plan for the {event} in earlier conversations. Put it in my task list as it stands now: a "
        f'task for each step that is not there yet, named as in the plan, in the project "{event}", with its due date '
        "and its owner's name as the assignee.",
        f"{event}的筹备计划我们在之前的对话里商量过。请按最终定下的版本录入待办：还没有的事项各建一条，"
        f"标题沿用计划里的叫法，项目填“{event}”，写上截止日期，负责人填姓名。",
    )

    task.step("sessions_search", query=event)
    for session_id in (plan_session_id, travel_session_id, review_session_id):
        task.step("sessions_history", id=session_id)
    task.step("todo_search", project=event)
    pending_steps = [1, 3] if case == "step-dropped" else [1, 3, 2]
    for number, index in enumerate(pending_steps, 1):
        due = event_day - timedelta(weeks=lead_weeks[index])
        person = owners[index]
        title = {"contains": steps[index]}
        assignee = {"contains": person.short}
        task.created(f"task-{number}", "todo.tasks", title=title, project=event, due=due, assignee=assignee)
        task.step("todo_create", title=steps[index], project=event, due=due, assignee=person.name)
    task.reply = rng("The plan is in your task list.", "计划已录入待办。")
