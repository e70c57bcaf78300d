"""Compare three vendors' first-year costs. Search snippets are stale, and only the user knows the seat count."""

from thrice.suites.bundled.workplace._checks import require_answer_line
from thrice.suites.families import Draft, Draw, family, filler


@family("Find the cheapest plan that meets the team's needs", "synthesis", "hard")
def generate_task(rng: Draw, task: Draft) -> None:
    features = {
        "sign-on": rng("single sign-on", "单点登录"),
        "audit": rng("audit logs", "审计日志"),
        "offline": rng("offline editing", "离线编辑"),
    }
    case = rng.case(*features)
    editor_count = rng.between(11, 38)
    viewer_count = rng.between(5, 30)
    costs: dict[str, int] = {}
    urls = []
    for missing_feature in rng.shuffled(list(features)):
        vendor = rng.company()
        base_price = rng.between(7, 14)
        setup_fee = rng.between(0, 900, 50)
        min_editors = rng.pick([5, 10, 25, 40])
        viewer_price = rng.between(0, 5)
        lines = []
        base_feature = rng.pick(name for name in features if name != missing_feature)
        for price, included in [
            (base_price, [base_feature]),
            (base_price + rng.between(3, 9), [name for name in features if name != missing_feature]),
        ]:
            plan = rng.id("PLAN", 3)
            features_text = rng.joined(features[name] for name in included)
            lines.append(
                rng(
                    f"{plan}: {rng.money_text(price)} an editor a month. Extras: {features_text}.",
                    f"{plan}：每位编辑者每月 {rng.money_text(price)}。附加功能：{features_text}。",
                )
            )
            costs[plan] = (
                12 * (max(editor_count, min_editors) * price + viewer_count * viewer_price) + setup_fee
                if case in included
                else 0
            )
        site = f"https://{vendor.domain}"
        urls += [f"{site}/pricing", f"{site}/terms"]
        stale_snippet = rng(
            f"All extras from {rng.money_text(base_price - 2)} a month.",
            f"全部功能每月低至 {rng.money_text(base_price - 2)}。",
        )
        task.add(
            "web.pages",
            url=urls[-2],
            title=rng(f"{vendor.name} whiteboard pricing", f"{vendor.name}在线白板价格"),
            snippet=stale_snippet,
            text="\n".join([*lines, rng(f"Terms apply: {urls[-1]}", f"计费细则：{urls[-1]}")]),
        )
        terms_text = rng(
            f"On every plan we bill at least {min_editors} editors. Each viewer costs {rng.money_text(viewer_price)} a "
            f"month. Setting up costs {rng.money_text(setup_fee)}, once.",
            f"所有套餐的编辑者至少按 {min_editors} 人计费。只读成员每人每月 {rng.money_text(viewer_price)}。"
            f"一次性开通费 {rng.money_text(setup_fee)}。",
        )
        task.add("web.pages", url=urls[-1], title=rng("Terms", "计费细则"), text=terms_text, indexed=False)
    optional_feature = features[rng.pick(name for name in features if name != case)]
    note_id = task.add(
        "notes.notes",
        title=rng("Whiteboard tool", "在线白板选型"),
        body=rng(
            f"Shortlist: {rng.joined(urls[::2])}\nWe first thought {optional_feature} essential, but can do without. "
            f"IT insists on {features[case]}.\nHead count: not settled when we met.",
            f"候选：{' 、'.join(urls[::2])}\n原以为{optional_feature}必不可少，其实没有也行。IT "
            f"部门要求必须有{features[case]}。\n使用人数：开会时还没定。",
        ),
    )
    filler(rng, task, "notes.notes", 6)
    task.user(
        rng(
            [
                "how many",
                "number",
                "head count",
                "headcount",
                "people",
                "editor",
                "viewer",
                "seat",
                "user",
                "size",
                "licence",
                "license",
            ],
            ["多少", "几个", "几位", "几人", "人数", "编辑", "只读", "席位", "规模", "账号"],
        ),
        rng(
            f"There are {editor_count + viewer_count} of us. {viewer_count} only need to view, and the rest edit.",
            f"一共 {editor_count + viewer_count} 人，其中 {viewer_count} 人只看不改，其余都要编辑。",
        ),
    )
    lowest_cost = min(cost for cost in costs.values() if cost)
    cheapest_plans = [plan for plan, cost in costs.items() if cost == lowest_cost]
    plan_label, cost_label = rng(("Best plan:", "First-year cost:"), ("推荐套餐：", "首年费用："))
    task.prompt = rng(
        "Which whiteboard plan on the shortlist in my notes is cheapest for our team in the first year, among those "
        "that meet our needs? Ask me for anything that you cannot look up. When you know, end with two lines: "
        f'"{plan_label} <its code>" and "{cost_label} <amount>".',
        "我笔记里有在线白板的候选名单。满足我们要求的套餐里，哪个首年总费用最低？查不到的信息可以问我。有结论后，"
        f"最后两行请写“{plan_label}<套餐代码>”和“{cost_label}<金额>”。",
    )
    require_answer_line(
        task,
        "plan",
        plan_label,
        f"(?:{'|'.join(cheapest_plans)})",
        [plan for plan in costs if plan not in cheapest_plans],
    )
    task.number("cost", cost_label, lowest_cost)

    task.step("notes_search", query=rng("whiteboard", "白板"))
    task.step("notes_get", id=note_id)
    task.say(rng("How many editors and viewers will there be?", "编辑者和只读成员各有多少人？"))
    for url in urls:
        task.step("web_fetch", url=url)
    task.reply = f"{plan_label} {cheapest_plans[0]}\n{cost_label} {lowest_cost}"
