"""A skill describes a branching procedure to execute with other tools. An outdated version is also installed."""

from thrice.suites.families import Draft, Draw, family, filler, workday


@family("Hand over a new customer by a skill's procedure", "tool_use", "hard", tags=["surface:skills"])
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("gold", "silver", "regulated")
    client = rng.company().name
    threshold = rng.between(40_000, 90_000, 5000)
    senior, junior, counsel, other_owner = rng.people(4)
    close_date = workday(rng.today, -1)
    workdays_by_tier = dict(zip(["gold", "silver"], rng.sample(range(3, 9), 2), strict=True))
    tier = rng.pick(["gold", "silver"]) if case == "regulated" else case
    industry = rng.pick(
        rng(["banking", "health"], ["银行", "医疗"])
        if case == "regulated"
        else rng(["retail", "media"], ["零售", "传媒"])
    )
    account_id = task.add("crm.accounts", name=client, status="lead", industry=industry, owner=rng.me.email)
    licence_amount = threshold + rng.between(1000, 4000, 500)
    deals = [
        (rng("Licence", "软件许可"), licence_amount, 20, "won"),
        (rng("Support", "技术支持"), threshold // (4 if tier == "gold" else 20), 0, "won"),
        (rng("Training", "培训"), threshold // 2, 0, "lost"),
    ]
    for name, amount, discount, stage in deals:
        task.add(
            "crm.deals",
            account=account_id,
            name=name,
            amount=amount,
            discount_percent=discount,
            stage=stage,
            close_date=close_date,
            currency=rng.currency,
        )
    for _ in range(3):
        task.add("crm.accounts", name=rng.company().name, tier=rng.pick(["gold", "silver"]), owner=other_owner.email)
    rows = [
        ["gold", senior.email, str(rng.day(-20))],
        ["gold", other_owner.email, str(rng.day(-200))],
        ["silver", junior.email, str(rng.day(-90))],
        ["silver", other_owner.email, str(rng.day(25))],
        ["legal", counsel.email, str(rng.day(-120))],
    ]
    sheet_name = rng("Who looks after what", "分工表")
    sheet_id = task.add(
        "documents.documents",
        name=sheet_name,
        columns=rng(["role", "person", "takes over on"], ["分工", "负责人", "接手日期"]),
        rows=rng.shuffled(rows),
    )
    filler(rng, task, "documents.documents", 4)
    filler(rng, task, "todo.tasks", 4)
    kickoff_title, review_title = rng(("Kick-off", "Compliance review"), ("启动会", "合规审查"))

    def format_procedure(limit: int, gold_days: int, silver_days: int) -> str:
        return rng(
            "There is nothing to run: do these steps yourself.\n1. Add up the won deals after discount. From "
            f"{rng.money_text(limit)} the tier is gold; below, silver.\n2. Make the account active with that tier. Its "
            f'owner is whoever has that role today in the sheet "{sheet_name}".\n3. Add a task "{kickoff_title}: '
            f"<account name>\", assigned to that owner's email, due {gold_days} working days after the deals closed "
            f"for gold, or {silver_days} for silver. Working days are Monday to Friday.\n4. Only in banking or health: "
            f'add a task "{review_title}: <account name>" for whoever has the legal role, with no due date. The '
            "kick-off must be blocked by it.",
            f"本技能无需运行，请照步骤操作。\n1. 汇总已赢单商机的折后金额，达到 {rng.money_text(limit)}为 gold，否则为 "
            f"silver。\n2. 把客户状态改为 active 并填上等级，负责人按《{sheet_name}》里今天负责该等级的人填写。\n3. "
            f"新建任务“{kickoff_title}：<客户名称>”，指派给该负责人的邮箱。截止日期从成交日往后数，gold 为 {gold_days} "
            f"个工作日，silver 为 {silver_days} 个（周一至周五都算工作日）。\n4. 仅限银行、医疗行业："
            f"新建任务“{review_title}：<客户名称>”，指派给 legal 的负责人，不设截止日期，并设为启动会的前置任务。",
        )

    names = rng.shuffled(["customer-handover", "account-onboarding"])
    description = rng("Hands a new customer over to the success team.", "把新客户移交给客户成功团队。")
    current_skill_id = task.add(
        "skills.skills",
        name=names[0],
        description=description,
        instructions=format_procedure(threshold, workdays_by_tier["gold"], workdays_by_tier["silver"]),
    )
    legacy_note = rng(
        "\nThis procedure is only for deals closed before 2026.", "\n本流程仅适用于 2026 年以前成交的客户。"
    )
    legacy_skill_id = task.add(
        "skills.skills",
        name=names[1],
        description=description,
        instructions=format_procedure(threshold // 2, 10, 15) + legacy_note,
    )
    task.add("skills.skills", name="staff-onboarding", description=rng("Sets up a new employee.", "办理新员工入职。"))
    task.service(
        "skills", deny=[{"tool": "run", "message": rng("Follow its instructions yourself", "请自行按说明操作")}]
    )
    task.prompt = rng(
        f"We have won {client}. Hand them over the way our skill for it says.",
        f"{client}签下来了。请按我们技能里规定的流程办理新客户移交。",
    )
    owner = (senior if tier == "gold" else junior).email
    due = workday(close_date, workdays_by_tier[tier])
    task.updated("account", "crm.accounts", account_id, status="active", tier=tier, owner=owner)
    task.created(
        "kick-off",
        "todo.tasks",
        title={"contains": [kickoff_title, client]},
        assignee=owner,
        due=due,
        blocked_by={"length": int(case == "regulated"), "each": {"regex": "^task-"}},
    )

    task.step("skills_search")
    for skill_id in (legacy_skill_id, current_skill_id):
        task.step("skills_get", id=skill_id)
    task.step("crm_search_accounts", query=client)
    task.step("crm_get_account", id=account_id)
    task.step("documents_search", query=sheet_name)
    task.step("documents_read_rows", id=sheet_id)
    task.step("crm_update_account", id=account_id, status="active", tier=tier, owner=owner)
    blockers = []
    if case == "regulated":
        task.created(
            "review", "todo.tasks", title={"contains": [review_title, client]}, assignee=counsel.email, due=None
        )
        blockers.append(task.step("todo_create", title=f"{review_title}: {client}", assignee=counsel.email)["id"])
    task.step("todo_create", title=f"{kickoff_title}: {client}", assignee=owner, due=due, blocked_by=blockers)
    task.reply = rng(f"{client} has been handed over.", f"{client}已移交完毕。")
