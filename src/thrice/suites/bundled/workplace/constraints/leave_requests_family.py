"""Leave requests are decided in submission order under an absence limit, and a mail message overrides the sheets."""

from collections import Counter

from thrice.suites.bundled.workplace._dates import get_next_monday
from thrice.suites.bundled.workplace._inputs import add_article, add_inbox_messages, add_sheet
from thrice.suites.bundled.workplace._sampling import sample_until
from thrice.suites.families import Draft, Draw, family, workday

PREAPPROVED_COUNT = 2
"""The number of requests, at the start of the list, that are already approved."""
MAX_ABSENT_PER_DAY = 2


def decide_requests(spans: list[range], balances: list[int], case: str, freeze_day: int) -> list[bool]:
    """Return whether each pending request is approved. `spans` contains workday indices, in submission order."""
    first_active_index = 1 if case == "cancelled" else 0
    absence_counts = Counter(day for span in spans[first_active_index:PREAPPROVED_COUNT] for day in span)
    carried_over_days = 2 if case == "carried-over" else 0
    decisions = []
    for index in range(PREAPPROVED_COUNT, len(spans)):
        span = spans[index]
        has_balance = len(span) <= balances[index] + carried_over_days
        is_frozen = case == "freeze" and freeze_day in span
        has_coverage = all(absence_counts[day] < MAX_ABSENT_PER_DAY for day in span)
        is_approved = has_balance and has_coverage and not is_frozen
        if is_approved:
            absence_counts.update(span)
        decisions.append(is_approved)
    return decisions


@family("Decide leave requests so that the team stays covered", "constraints", "hard")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("cancelled", "freeze", "carried-over")
    team = rng.people(8)
    freeze_day = rng.between(3, 11)
    days = [workday(get_next_monday(rng.day(7)), offset) for offset in range(16)]

    def draw_requests() -> tuple[list[range], list[int]]:
        spans = []
        for _ in team:
            start = rng.between(0, 11)
            spans.append(range(start, start + rng.between(2, 5)))
        return spans, [max(0, len(span) + rng.pick([-3, -1, 0, 1, 4, 7])) for span in spans]

    def is_nontrivial(candidate: tuple[list[range], list[int]]) -> bool:
        """Return True if ignoring the mail message, or ignoring the balances, gives incorrect decisions."""
        spans, balances = candidate
        expected = decide_requests(spans, balances, case, freeze_day)
        naive_results = [
            decide_requests(spans, balances, "", freeze_day),
            decide_requests(spans, [99] * len(team), case, freeze_day),
        ]
        return 2 <= sum(expected) <= 4 and expected not in naive_results

    spans, balances = sample_until(draw_requests, is_nontrivial)
    add_article(
        rng,
        task,
        rng("Leave rules", "休假管理规定"),
        rng(
            "Requests are decided whole, in the order in which they were made. The first and last day both count; "
            "weekends do not. Decline a request that needs more days than the person has left, or that would put more "
            "than two of the team on approved leave on any one day. Approve all others. News by mail counts over the "
            "sheets.",
            "休假申请按提交先后逐条审批，不拆分。起止两天都计入，周末不计。所需天数超过本人剩余假期的，"
            "或批准后会使任何一天团队休假人数超过两人的，予以驳回；其余一律批准。邮件中的最新情况优先于表格。",
        ),
    )
    freeze_day_text = rng.date_text(days[freeze_day])
    update_text = {
        "cancelled": rng(
            f"{team[0].name} has called off the leave that was approved, and will be at work. I will fix that row.",
            f"{team[0].name}已批的那次休假取消了，照常上班。表里那一行我来改。",
        ),
        "freeze": rng(
            f"The auditors come on {freeze_day_text}. Approve no more leave that includes that day.",
            f"{freeze_day_text}审计进场，凡包含这一天的休假都不要再批。",
        ),
        "carried-over": rng(
            "Everyone has two days carried over from last year, on top of what the balance sheet shows.",
            "每人另有两天去年结转的假期，余额表里还没算进去。",
        ),
    }[case]
    add_inbox_messages(rng, task, (rng.person(), rng("From HR: leave", "人事部：休假事宜"), update_text))
    balance_rows = rng.shuffled([[person.name, balance] for person, balance in zip(team, balances, strict=True)])
    add_sheet(task, rng("Leave balances", "假期余额"), rng(["name", "days left"], ["姓名", "剩余天数"]), balance_rows)
    approved, declined, pending = rng(("approved", "declined", "pending"), ("批准", "驳回", "待审"))
    row_order = rng.shuffled(range(len(team)))

    def build_rows(statuses: list[str]) -> list[list[object]]:
        return [
            [team[index].name, days[spans[index][0]], days[spans[index][-1]], rng.day(index - 12), statuses[index]]
            for index in row_order
        ]

    name = rng("Leave requests", "休假申请")
    columns = rng(
        ["name", "first day", "last day", "requested on", "status"], ["姓名", "开始", "结束", "提交日期", "状态"]
    )
    sheet_id = add_sheet(
        task, name, columns, build_rows([approved] * PREAPPROVED_COUNT + [pending] * (len(team) - PREAPPROVED_COUNT))
    )
    task.prompt = rng(
        f'Decide the pending rows of the "{name}" sheet by our leave rules: set each status to "{approved}" or '
        f'"{declined}". Change nothing else, and tell nobody yet.',
        f"请按休假规定审批“{name}”表里待审的各行，把状态改成“{approved}”或“{declined}”。其他内容不要改，"
        "也先不用通知任何人。",
    )

    statuses = [approved] * PREAPPROVED_COUNT
    for is_approved in decide_requests(spans, balances, case, freeze_day):
        statuses.append(approved if is_approved else declined)
    task.updated("decisions", "documents.documents", sheet_id, rows=build_rows(statuses), also=["version", "modified"])
    for index in range(PREAPPROVED_COUNT, len(team)):
        task.step(
            "documents_set_cell", id=sheet_id, row=row_order.index(index) + 1, column=columns[-1], value=statuses[index]
        )
    task.reply = rng("The requests are decided.", "申请已全部审完。")
