"""One change propagates through a schedule with slack and a holiday, so only some later due dates must move."""

from thrice.suites.bundled.workplace._inputs import add_inbox_messages
from thrice.suites.bundled.workplace._sampling import sample_until
from thrice.suites.families import Draft, Draw, family, filler, workday

STEPS = [
    ("Deliver the parts", "零件到货"),
    ("Approve the design", "设计定稿"),
    ("Build the prototype", "样机组装"),
    ("Write the manual", "编写手册"),
    ("Run safety tests", "安全测试"),
    ("Take product photos", "拍摄产品图"),
    ("Print the packaging", "印制包装"),
    ("Ship the first batch", "首批发货"),
]
BLOCKERS = [[], [], [0, 1], [1], [2], [2], [3, 5], [4, 6]]
PROTOTYPE_STEP, SAFETY_TEST_STEP, PHOTO_STEP = 2, 4, 5


def reschedule_steps(due_days: list[int], durations: list[int], case: str, delay_days: int) -> list[int]:
    """Return the due day of each step after the change that `case` names. Days are workday indices."""
    new_due_days = due_days[:2]
    if case == "late-parts":
        new_due_days[0] += delay_days
    for step_index in range(2, len(STEPS)):
        blockers = list(BLOCKERS[step_index])
        if case == "new-dependency" and step_index == PHOTO_STEP:
            blockers.append(SAFETY_TEST_STEP)
        duration = durations[step_index]
        if case == "longer" and step_index == PROTOTYPE_STEP:
            duration += delay_days
        earliest_end = max(new_due_days[blocker] for blocker in blockers) + duration
        new_due_days.append(max(due_days[step_index], earliest_end))
    return new_due_days


@family("Move only the deadlines that a slip forces", "planning", "hard")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("late-parts", "longer", "new-dependency")
    delay_days = rng.between(2, 4)
    project = rng(*rng.pick([("Heron", "白鹭"), ("Comet", "彗星"), ("Juniper", "青松")]))
    durations = [rng.between(2, 5) for _ in STEPS]

    def draw_due_days() -> list[int]:
        due_days: list[int] = []
        for blockers, duration in zip(BLOCKERS, durations, strict=True):
            due_days.append(
                max((due_days[blocker] for blocker in blockers), default=0) + duration + rng.pick([0, 0, 1, 2, 4])
            )
        return due_days

    def is_nontrivial(due_days: list[int]) -> bool:
        """Return True if at least three due dates move, and the shifts have at least three distinct values."""
        shifts = [
            new_day - old_day
            for new_day, old_day in zip(reschedule_steps(due_days, durations, case, delay_days), due_days, strict=True)
        ]
        return sum(map(bool, shifts)) >= 3 and len(dict.fromkeys(shifts)) >= 3

    due_days = sample_until(draw_due_days, is_nontrivial)
    new_due_days = reschedule_steps(due_days, durations, case, delay_days)
    moved_steps = [step_index for step_index in range(len(STEPS)) if new_due_days[step_index] != due_days[step_index]]
    holiday = workday(rng.today, new_due_days[moved_steps[-1]])
    days = [workday(rng.today, offset) for offset in range(max(new_due_days) + 3)]
    days.remove(holiday)
    todo_ids = [rng.id("T") for _ in STEPS]
    titles = [rng(*step) for step in STEPS]
    for step_index, todo_id in enumerate(todo_ids):
        notes = rng(f"Takes {durations[step_index]} working days.", f"工期 {durations[step_index]} 个工作日。")
        fields = {"blocked_by": [todo_ids[blocker] for blocker in BLOCKERS[step_index]], "notes": notes}
        task.add(
            "todo.tasks",
            id=todo_id,
            title=titles[step_index],
            project=project,
            due=days[due_days[step_index]],
            **fields,
        )
    for step_index in rng.sample(range(len(STEPS)), 2):
        task.add(
            "todo.tasks",
            title=titles[step_index],
            project=rng("Spare parts line", "备件产线"),
            due=days[due_days[step_index] + 1],
        )
    filler(rng, task, "todo.tasks", 4)
    holiday_title = rng("Company holiday: offices closed", "公司统一放假")
    task.add("calendar.events", title=holiday_title, start=rng.at(holiday, 0), end=rng.at(holiday, 23, 59))
    arrival = rng.date_text(days[new_due_days[0]])
    update_text = {
        "late-parts": rng(f"The parts will now be delivered on {arrival}.", f"零件改到{arrival}才能到货。"),
        "longer": rng(
            f"Building the prototype will take {delay_days} working days more than planned.",
            f"样机组装的工期要增加 {delay_days} 个工作日。",
        ),
        "new-dependency": rng(
            "We may not start on the product photos until the safety tests are finished.",
            "产品图必须等安全测试结束后才能开拍。",
        ),
    }[case]
    add_inbox_messages(rng, task, (rng.person(), rng(f"{project}: bad news", f"{project}项目有变"), update_text))
    task.prompt = rng(
        f"There is bad news about project {project} in my mail. Update its due dates in my task list. Each task ends "
        "on its due date, and can start on the working day after all that it waits for has ended. Weekends and the "
        "company holidays in my calendar are not working days. Move a date only if it can no longer be met, and only "
        "as far as it must go.",
        f"邮件里有{project}项目的坏消息，请更新待办里这个项目的截止日期。每项任务都在截止日当天结束，"
        "最早可在其所有前置任务结束后的下一个工作日开工。周末和我日历上的公司假日不算工作日。只改确实赶不上的日期，"
        "并且推得越少越好。",
    )

    task.step("todo_search", project=project)
    task.step("calendar_search", start=rng.today)
    for todo_id in todo_ids[2:]:
        task.step("todo_get", id=todo_id)
    for number, step_index in enumerate(moved_steps, 1):
        task.updated(
            f"due-{number}",
            "todo.tasks",
            todo_ids[step_index],
            due=days[new_due_days[step_index]],
            also=["notes", "blocked_by"],
        )
        task.step("todo_update", id=todo_ids[step_index], due=days[new_due_days[step_index]])
    task.reply = rng("The dates are updated.", "截止日期已更新。")
