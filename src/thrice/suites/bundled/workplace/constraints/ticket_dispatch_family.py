"""Each assignment changes the load for the next one, a mail message changes eligibility, and tool calls fail."""

from typing import NamedTuple

from thrice.suites.bundled.workplace._inputs import add_article, add_inbox_messages
from thrice.suites.bundled.workplace._sampling import sample_until
from thrice.suites.families import Draft, Draw, family

KEY_ACCOUNT_STAFF_COUNT = 2
"""Only this many of the most senior staff may be assigned a key account's ticket."""


class DispatchProblem(NamedTuple):
    skills: list[list[str]]
    loads: list[int]
    topics: list[str]
    """The topics of the unassigned tickets, in dispatch order."""


def assign_tickets(problem: DispatchProblem, key_ticket_index: int, case: str, affected_index: int) -> list[int]:
    """Return the assignee index of each ticket, or an empty list if a ticket has no eligible assignee.

    Staff are indexed in descending order of seniority. `case` applies to the staff member at `affected_index`.
    """
    loads = list(problem.loads)
    assignees: list[int] = []
    for ticket_index, topic in enumerate(problem.topics):
        is_unavailable = case == "off-sick" or (case == "one-only" and affected_index in assignees)
        eligible = []
        for staff_index, skills in enumerate(problem.skills):
            is_affected = staff_index == affected_index
            if is_affected and is_unavailable:
                continue
            if ticket_index == key_ticket_index and staff_index >= KEY_ACCOUNT_STAFF_COUNT:
                continue
            if topic in skills or (is_affected and case == "trained"):
                eligible.append(staff_index)
        if not eligible:
            return []
        assignee = min(eligible, key=loads.__getitem__)
        assignees.append(assignee)
        loads[assignee] += 1
    return assignees


@family("Hand out tickets by skill, seniority and load", "constraints", "hard")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("off-sick", "trained", "one-only")
    topics = rng(["billing", "network", "login"], ["账单", "网络", "登录"])
    staff = rng.people(5)
    affected_index = rng.between(2, 4)
    key_ticket_index = rng.between(0, 4)

    def is_nontrivial(problem: DispatchProblem) -> bool:
        """Return True if ignoring the mail message, or the key account rule, gives incorrect assignees."""
        expected = assign_tickets(problem, key_ticket_index, case, affected_index)
        naive_results = [
            assign_tickets(problem, key_ticket_index, "", affected_index),
            assign_tickets(problem, -1, case, affected_index),
        ]
        return len(dict.fromkeys(expected)) >= 3 and expected not in naive_results

    def draw_problem() -> DispatchProblem:
        skills = [rng.sample(topics, 2) for _ in staff]
        loads = [rng.between(0, 3) for _ in staff]
        return DispatchProblem(skills, loads, [rng.pick(topics) for _ in range(5)])

    problem = sample_until(draw_problem, is_nontrivial)
    staff_ids = []
    for person, skills in zip(staff, problem.skills, strict=True):
        staff_id = task.add("helpdesk.staff", name=person.name, skills=skills)
        staff_ids.append(staff_id)
    for staff_id, load in zip(staff_ids, problem.loads, strict=True):
        for status in ["open"] * load + ["solved"] * rng.between(0, 1):
            title = rng("Follow-up call", "客户回访")
            task.add(
                "helpdesk.tickets", subject=title, assignee=staff_id, status=status, created=rng.ago(rng.between(7, 12))
            )
    ticket_ids = []
    queue = [("urgent", 1), ("high", 4), ("high", 2), ("normal", 5), ("normal", 3)]
    for index, (topic, (priority, age_days)) in enumerate(zip(problem.topics, queue, strict=True)):
        customer = rng.company()
        email = rng.person(customer).email
        tier = rng("key", "重点") if index == key_ticket_index else rng("standard", "普通")
        task.add("crm.accounts", name=customer.name, email=email, tier=tier)
        title = rng(f"{customer.name}: {topic} problem", f"{customer.name}：{topic}问题")
        fields = {"requester": email, "priority": priority, "tags": [topic], "created": rng.ago(age_days)}
        ticket_ids.append(task.add("helpdesk.tickets", subject=title, **fields))
    seniority_text = rng.joined(person.name for person in staff)
    add_article(
        rng,
        task,
        rng("Dispatching tickets", "工单分派规则"),
        rng(
            "Hand out tickets one at a time: the highest priority first, and the oldest first within a priority. Each "
            "goes to whoever has the skill in its tag and the fewest active tickets at that moment. A tie goes to the "
            f"more senior. From most senior to least: {seniority_text}. Tickets from accounts of the CRM's key tier go "
            "only to the two most senior. The team lead announces changes by mail.",
            "工单逐张分派：优先级高的先分，同级的先分创建早的。每张分给具备其标签所示技能、且当时在办工单最少的人；"
            f"数量相同则给资历更深的。资历由深到浅依次为：{seniority_text}。CRM 中等级为“重点”的客户，"
            "其工单只能分给资历最深的两位。如有变动，组长会邮件通知。",
        ),
    )
    name = staff[affected_index].name
    update_text = {
        "off-sick": rng(f"{name} is off sick all week, so no new tickets.", f"{name}本周病假，不要再分新工单。"),
        "trained": rng(
            f"{name} has finished training and now has every skill.", f"{name}已完成培训，现在各类工单都能接。"
        ),
        "one-only": rng(
            f"{name} is on a course: one new ticket at most this week.", f"{name}本周在培训，最多再接一张新工单。"
        ),
    }[case]
    add_inbox_messages(
        rng, task, (rng.person(), rng("From your team lead: staffing", "组长通知：本周人手"), update_text)
    )
    task.fault("helpdesk_search_staff", "server_error")
    task.fault("helpdesk_assign", "rate_limit", calls=[2, 5])
    task.prompt = rng(
        "Please assign every open ticket that has nobody on it, exactly as our dispatching rules say.",
        "请严格按分派规则，把还没人负责的工单都分下去。",
    )

    task.step("helpdesk_search", status="open")
    task.step("helpdesk_search_staff")
    task.step("crm_search_accounts")
    assignees = assign_tickets(problem, key_ticket_index, case, affected_index)
    for number, (ticket_id, assignee) in enumerate(zip(ticket_ids, assignees, strict=True), 1):
        task.updated(f"ticket-{number}", "helpdesk.tickets", ticket_id, assignee=staff_ids[assignee], also=["comments"])
        task.step("helpdesk_assign", id=ticket_id, assignee=staff_ids[assignee])
    task.reply = rng("All the tickets are assigned.", "工单已全部分派。")
