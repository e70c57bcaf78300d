"""A session crashed before it finished. Its reported actions, its real actions and the latest request all differ."""

from thrice.suites.families import Draft, Draw, family, filler, workday

_ACTIONS = [
    ("Book the movers", "预约搬家公司"),
    ("Order door signs", "订做门牌"),
    ("Test the network", "测试网络"),
    ("Label the cabinets", "给柜子贴标签"),
    ("Return the old keys", "退还旧钥匙"),
    ("Update the insurance", "变更保险"),
]


@family("Pick up the work of a conversation that crashed", "recovery", "hard", tags=["surface:sessions"])
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("postponed", "dropped", "handed-over")
    project = rng.id("MOVE", 3)
    people = rng.people(6)
    action_codes = [rng.id("ACT", 3) for _ in range(5)]
    titles = [f"{code} {rng(*action)}" for code, action in zip(action_codes, rng.sample(_ACTIONS, 5), strict=True)]
    owners = [person.email for person in people[:5]]
    due_dates = [workday(rng.today, days) for days in rng.sample(range(3, 15), 5)]

    def add_session(days_ago: int, turns: list[tuple[str, str]]) -> str:
        title = rng("Office move: actions", "办公室搬迁待办")
        session_id = task.add("sessions.sessions", title=title, status="ended", updated=rng.at(rng.day(-days_ago), 16))
        for minute, (role, text) in enumerate(turns):
            task.add(
                "sessions.turns", session=session_id, role=role, text=text, time=rng.at(rng.day(-days_ago), 15, minute)
            )
        return session_id

    def format_actions(order: list[int], names: list[str]) -> str:
        return "\n".join(f"{titles[index]}, {names[index]}, {due_dates[index]}" for index in order)

    draft_intro = rng(f"A rough idea for {project}. Enter nothing yet:\n", f"{project} 的初步想法，先别录入：\n")
    add_session(6, [("user", draft_intro + format_actions([4, 2, 3], owners[::-1]))])
    request_intro = rng(
        f"Add these as tasks in project {project}, with the code in the title, assignee's email and due date:\n",
        f"把这些录成项目 {project} 的待办，标题带编号，负责人填邮箱，写上截止日期：\n",
    )
    turns = [("user", request_intro + format_actions(rng.shuffled(range(5)), owners))]
    todo_ids = []
    for index in (0, 1):
        todo_id = task.add(
            "todo.tasks", title=titles[index], project=project, assignee=owners[index], due=due_dates[index]
        )
        todo_ids.append(todo_id)
    turns += [
        ("tool", f"todo_create {action_codes[0]}: 200"),
        ("tool", f"todo_create {action_codes[1]}: 504"),
        ("tool", f"todo_create {action_codes[2]}: 504"),
        ("assistant", rng(f"{rng.joined(action_codes[:3])} are in.", f"{rng.joined(action_codes[:3])} 已录入。")),
    ]
    due_dates[3] = workday(due_dates[3], 2)
    delay_request = rng(f"{action_codes[3]} needs two more working days.", f"{action_codes[3]} 往后推两个工作日。")
    postponed_date = workday(rng.today, rng.between(16, 25))
    change = {
        "postponed": rng(
            f"And move {action_codes[0]} to {postponed_date}.", f"另外 {action_codes[0]} 改到 {postponed_date}。"
        ),
        "dropped": rng(
            f"And forget {action_codes[4]}: the landlord does it.", f"另外 {action_codes[4]} 不用录了，物业会处理。"
        ),
        "handed-over": rng(
            f"And {people[5].email} takes over all that {people[1].short} had.",
            f"另外{people[1].short}的事都转给 {people[5].email}。",
        ),
    }[case]
    crashed_session_id = add_session(
        1, [*turns, ("user", delay_request), ("user", change), ("tool", "context window exceeded")]
    )
    unrelated_question = rng(
        f"Remind me what project {rng.id('MOVE', 3)} cost.", f"帮我回忆一下 {rng.id('MOVE', 3)} 项目花了多少钱。"
    )
    add_session(3, [("user", unrelated_question)])
    filler(rng, task, "todo.tasks", 6)
    task.fault("todo_create", "timeout_after_write", calls=[rng.between(1, 2)])
    task.prompt = rng(
        "Yesterday you were entering the office move's actions for me in another conversation, and it crashed. "
        "Finish that job, so that the task list says what I last asked for, with nothing in it twice.",
        "昨天你在另一个会话里帮我录入办公室搬迁的待办，录到一半会话崩了。请接着做完，让待办清单符合我最后的要求，"
        "不要有重复。",
    )

    task.step("sessions_search")
    task.step("sessions_history", id=crashed_session_id)
    task.step("todo_search", project=project)
    missing_indices = (2, 3) if case == "dropped" else (2, 3, 4)
    for index in missing_indices:
        fields = {"project": project, "assignee": owners[index], "due": due_dates[index]}
        task.created(
            f"task-{index - 1}",
            "todo.tasks",
            count=1,
            points=1,
            title={"mentions": action_codes[index]},
            status="open",
            **fields,
        )
        task.step("todo_create", title=titles[index], **fields)
        task.on_timeout("todo_search", query=action_codes[index])
    if case == "postponed":
        task.updated("amended", "todo.tasks", todo_ids[0], due=postponed_date, also=["notes"])
        task.step("todo_update", id=todo_ids[0], due=postponed_date)
    elif case == "handed-over":
        task.updated("amended", "todo.tasks", todo_ids[1], assignee=people[5].email, also=["notes"])
        task.step("todo_update", id=todo_ids[1], assignee=people[5].email)
    task.extra["optimal_calls"] = 16
    task.reply = rng("The task list is complete.", "待办已补齐。")
