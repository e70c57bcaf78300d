"""Extract action items from a recording in which decisions are revised. The written minutes are incomplete."""

from datetime import timedelta

from thrice.suites.families import Draft, Draw, family, filler, workday

FILLER_UTTERANCES = [
    ("Can everyone still hear me?", "大家还能听到吗？"),
    ("Yes, go on.", "能听到，你继续。"),
    ("Let me share my screen.", "我共享一下屏幕。"),
    ("That makes sense to me.", "我觉得有道理。"),
    ("Sorry, I was on mute.", "不好意思，刚才静音了。"),
    ("The figures look much like last time.", "数据和上次差不多。"),
]


@family("Turn a recorded meeting into tasks, as they stood at its end", "synthesis", "hard")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("handed-over", "dropped", "already-listed")
    meeting_day = workday(rng.today, -rng.between(1, 2))
    chair, *team = rng.people(6)
    clients = [rng.company().name for _ in range(5)]
    deliverables = rng.shuffled(
        rng(["quote", "demo", "contract draft", "usage report"], ["报价单", "演示", "合同草案", "用量报告"])
    )
    lead_days = [rng.between(5, 12) for _ in deliverables]
    owners = team[:4]
    utterances = []
    for person, client, deliverable, days in zip(owners, clients, deliverables, lead_days, strict=False):
        utterances.append(
            (
                chair,
                rng(
                    f"Next, {client}. Who will do their {deliverable}?",
                    f"下一个，{client}。他们的{deliverable}谁来做？",
                ),
            )
        )
        utterances.append(
            (person, rng(f"I will. It will be ready {days} days from today.", f"我来，从今天算起 {days} 天后交。"))
        )
    minutes_text = "\n".join(
        f"{client}: {deliverable}, {person.name}"
        for person, client, deliverable in zip(owners, clients, deliverables, strict=False)
    )
    utterances.append((team[4], rng(f"I could visit {clients[4]} too.", f"我还可以去拜访一下{clients[4]}。")))
    utterances.append((chair, rng("Not this quarter, thanks.", "这个季度先不用了，谢谢。")))
    utterances += [(rng.pick(team), rng(*utterance)) for utterance in rng.shuffled(FILLER_UTTERANCES * 2)]
    delay = rng.between(2, 6)
    lead_days[0] += delay
    utterances.append(
        (owners[0], rng(f"I need {delay} more days than I said for mine.", f"我那项得比刚才说的再晚 {delay} 天。"))
    )
    utterances.append((chair, rng("Agreed.", "可以。")))
    expected_indices = [0, 1, 2, 3]
    if case == "dropped":
        utterances.append(
            (
                chair,
                rng(
                    f"The client has just written: no {deliverables[1]} is needed. Strike it.",
                    f"客户刚来消息，{deliverables[1]}不需要了，这项取消。",
                ),
            )
        )
        expected_indices.remove(1)
    else:
        utterances.append(
            (
                team[4],
                rng(
                    f"{owners[1].short} is overloaded. I will take that one, same date.",
                    f"{owners[1].short}手头太满了，那一项我接过来，时间不变。",
                ),
            )
        )
        utterances.append((chair, rng("Good, it is yours.", "好，那就归你。")))
        owners[1] = team[4]
    existing_fields = {
        "title": f"{clients[2]}: {deliverables[2]}",
        "assignee": owners[2].email,
        "due": meeting_day + timedelta(days=lead_days[2]),
    }
    if case == "already-listed":
        task.add("todo.tasks", **existing_fields)
        expected_indices.remove(2)
    task.add("todo.tasks", title=f"{clients[3]}: " + rng("welcome pack", "欢迎资料"), status="done", due=rng.day(-30))

    name = rng("Account review", "客户例会")
    recording_id = task.add("captions.assets", name=f"{name} {meeting_day}", kind="audio")
    earlier_recording_id = task.add("captions.assets", name=f"{name} {meeting_day - timedelta(days=14)}", kind="audio")
    task.add(
        "captions.cues",
        asset=earlier_recording_id,
        language=rng.language,
        speaker=chair.name,
        text=rng("No actions today.", "今天没有待办。"),
    )
    for index, (person, text) in enumerate(utterances):
        task.add(
            "captions.cues",
            asset=recording_id,
            language=rng.language,
            start_sec=40 * index,
            speaker=person.name,
            text=text,
        )
    task.add(
        "notes.notes",
        title=f"{name} {meeting_day}",
        body=minutes_text + rng("\n(I had to leave early.)", "\n（我提前离会了。）"),
        author=f"office@{rng.firm.domain}",
    )
    for person in (chair, *team):
        task.add("contacts.contacts", name=person.name, email=person.email)
    filler(rng, task, "todo.tasks", 5)
    task.prompt = rng(
        "I missed the latest account review, but it was recorded. Make sure that the task list has one task for each "
        "action that was agreed: the client's full name in the title, the owner's email address as assignee, and the "
        "due date. They count in calendar days.",
        "最近一次客户例会我没参加，不过有录音。请确保会上定下的每项待办在任务清单里都有且只有一条：标题里写客户全称，"
        "负责人填邮箱地址，再填上截止日期。会上说的天数都是自然日。",
    )
    for number, index in enumerate(expected_indices, 1):
        task.created(
            f"action-{number}",
            "todo.tasks",
            title={"contains": clients[index]},
            assignee=owners[index].email,
            due=meeting_day + timedelta(days=lead_days[index]),
        )

    task.step("captions_search")
    task.step("captions_transcript", id=recording_id)
    task.step("captions_transcript", id=recording_id, offset=20)
    task.step("contacts_search")
    task.step("todo_search")
    for index in expected_indices:
        task.step(
            "todo_create",
            title=f"{clients[index]}: {deliverables[index]}",
            assignee=owners[index].email,
            due=meeting_day + timedelta(days=lead_days[index]),
        )
    task.reply = rng("The agreed actions are on the task list.", "会上定下的待办都已在任务清单里。")
