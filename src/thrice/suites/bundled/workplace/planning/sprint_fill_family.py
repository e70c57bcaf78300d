"""Stories have prerequisites, a mail message changes the backlog, and only the user knows the capacity."""

from typing import NamedTuple

from thrice.suites.bundled.workplace._inputs import add_article, add_inbox_messages, add_sheet, add_user_answer
from thrice.suites.bundled.workplace._sampling import sample_until
from thrice.suites.families import Draft, Draw, family

STORIES = [
    ("Export to spreadsheet", "导出表格"),
    ("Single sign-on", "单点登录"),
    ("Audit log", "审计日志"),
    ("Bulk edit", "批量编辑"),
    ("Saved filters", "保存筛选条件"),
    ("Usage dashboard", "用量看板"),
    ("Webhooks", "事件回调"),
    ("Dark mode", "深色模式"),
    ("Role editor", "角色管理"),
    ("Offline drafts", "离线草稿"),
]
DONE_STORY = 9


class Backlog(NamedTuple):
    """The points and the blocker of each story. A story's index is its rank in the sheet."""

    points: list[int]
    blockers: dict[int, int]


def select_stories(backlog: Backlog, capacity: int, case: str) -> list[int]:
    """Return the indices of the stories that fit in `capacity`, after the change that `case` names."""
    points = list(backlog.points)
    if case == "re-estimated":
        points[1] += 3
    ranking = {"promoted": [4, 0, 1, 2, 3, 5, 6, 7, 8], "postponed": [0, *range(2, DONE_STORY)]}.get(
        case, range(DONE_STORY)
    )
    selected: list[int] = []
    for story in ranking:
        chain = [story]
        while chain[-1] in backlog.blockers:
            chain.append(backlog.blockers[chain[-1]])
        bundle = [member for member in chain if member not in (*selected, DONE_STORY)]
        if sum(points[member] for member in selected + bundle) <= capacity:
            selected += bundle
    return sorted(selected)


@family("Fill a sprint by rank, with prerequisites, up to capacity", "planning", "hard")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("re-estimated", "promoted", "postponed")
    person_days = rng.between(15, 18)
    days_off = rng.between(3, 6)
    points_per_day = 2
    capacity = (person_days - days_off) * points_per_day
    sprint = rng("Sprint ", "迭代 ") + str(rng.between(21, 48))

    def draw_backlog() -> Backlog:
        low_ranked = rng.sample(range(5, DONE_STORY), 3)
        blockers = {
            rng.pick([0, 2]): low_ranked[0],
            low_ranked[0]: low_ranked[1],
            rng.pick([3, 4]): low_ranked[2],
            1: DONE_STORY,
        }
        return Backlog([rng.pick([2, 3, 5, 8]) for _ in STORIES], blockers)

    def is_nontrivial(backlog: Backlog) -> bool:
        """Return True if ignoring the mail message, the days off or the blockers selects incorrect stories."""
        expected = select_stories(backlog, capacity, case)
        unblocked_backlog = Backlog(backlog.points, {})
        naive_results = [
            select_stories(backlog, capacity, ""),
            select_stories(backlog, person_days * points_per_day, case),
            select_stories(unblocked_backlog, capacity, case),
        ]
        return 4 <= len(expected) <= 6 and expected not in naive_results

    backlog = sample_until(draw_backlog, is_nontrivial)
    titles = rng.shuffled([rng(*story) for story in STORIES])
    story_ids = [rng.id("ST", 4) for _ in STORIES]
    backlog_project = rng("Backlog", "需求池")
    for story, story_id in enumerate(story_ids):
        blockers = [story_ids[backlog.blockers[story]]] if story in backlog.blockers else []
        status = "done" if story == DONE_STORY else "open"
        task.add(
            "todo.tasks", id=story_id, title=titles[story], project=backlog_project, status=status, blocked_by=blockers
        )
    name = rng("Backlog ranking", "需求排序表")
    rows = [[story + 1, titles[story], backlog.points[story]] for story in range(DONE_STORY)]
    add_sheet(task, name, rng(["rank", "story", "points"], ["排序", "需求", "点数"]), rng.shuffled(rows))
    add_article(
        rng,
        task,
        rng("Sprint planning", "迭代规划办法"),
        rng(
            f"A sprint has {person_days} person-days, less the team's days off, which the team lead knows. Each "
            f'person-day is worth {points_per_day} points. Go down the sheet "{name}" from rank 1 to the end. Take a '
            "story together with all the unfinished stories that it waits for, directly or not, if they all fit in "
            "what is left; otherwise skip it and go on. The product owner's mail counts over the sheet.",
            f"每个迭代有 {person_days} 人天，再减去团队休假的人天（具体数字问组长），每人天折合 {points_per_day} 点。"
            f"按“{name}”从第 1 名依次看到最后：一个需求连同它直接或间接依赖的所有未完成需求，"
            "如果剩余容量都装得下就一并纳入，否则跳过，继续看下一个。产品负责人的邮件优先于表格。",
        ),
    )
    new_estimate = backlog.points[1] + 3
    update_text = {
        "re-estimated": rng(
            f'"{titles[1]}" is bigger than we thought: {new_estimate} points.',
            f"“{titles[1]}”比预想的大，改为 {new_estimate} 点。",
        ),
        "promoted": rng(f'"{titles[4]}" now ranks above everything else.', f"“{titles[4]}”提到第一位，其余顺延。"),
        "postponed": rng(f'Leave "{titles[1]}" out of the coming sprint.', f"“{titles[1]}”这个迭代先不做。"),
    }[case]
    add_inbox_messages(
        rng, task, (rng.person(), rng("From the product owner: backlog", "产品负责人：需求调整"), update_text)
    )
    task.prompt = rng(
        f'Plan the next sprint the way our guide says: move the stories that make it to the project "{sprint}" in the '
        "task list. I lead the team, so ask me what you cannot look up.",
        f"请按迭代规划办法排下个迭代：把入选需求在待办里的项目改成“{sprint}”。我是组长，查不到的可以问我。",
    )

    answer = rng(f"The team is taking {days_off} person-days off in all.", f"全组一共休假 {days_off} 人天。")
    question = rng("How many days off is the team taking?", "团队这个迭代休假多少人天？")
    add_user_answer(
        rng, task, rng("off leave holiday vacation absen* capacity day", "休假 请假 人天 容量"), question, answer
    )
    task.step("todo_search", project=backlog_project)
    for number, story in enumerate(select_stories(backlog, capacity, case), 1):
        task.updated(
            f"story-{number}", "todo.tasks", story_ids[story], project={"one_of": [sprint, sprint.replace(" ", "")]}
        )
        task.step("todo_update", id=story_ids[story], project=sprint)
    task.reply = rng("The sprint is planned.", "迭代已排好。")
