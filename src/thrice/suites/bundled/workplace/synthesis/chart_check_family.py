"""Compare a bar chart without value labels against two pages of deals, some of which were later cancelled."""

from thrice.suites.bundled.workplace._checks import require_answer_line
from thrice.suites.families import Draft, Draw, bar_chart, family


def _add_call_notes(rng: Draw, task: Draft, account_id: str, deal_name: str, outcome: str) -> None:
    cancellation_text = rng(f"The customer has cancelled {deal_name}.", f"客户已取消 {deal_name}。")
    notes = {
        "cancelled": [rng(f"They have doubts about {deal_name}.", f"客户对 {deal_name} 有些犹豫。"), cancellation_text],
        "reinstated": [cancellation_text, rng("They took the cancellation back.", "客户撤回了取消，订单照旧。")],
        "threatened": [
            rng(f"They will cancel {deal_name} if we ship late.", f"客户说如果发货延误，就取消 {deal_name}。")
        ],
    }[outcome]
    for age_days, text in zip((4, 2), notes, strict=False):
        task.add("crm.activities", account=account_id, kind="call", text=text, time=rng.ago(age_days))


@family("Find the wrong bar in a sales chart", "synthesis", "hard")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("lost-deal-counted", "discount-ignored", "deal-left-out", "old-deal-counted", "cancelled-counted")
    offices = rng.sample(rng(["LHR", "JFK", "SFO", "AMS", "SYD", "YYZ"], ["PVG", "PEK", "SZX", "CTU", "WUH", "HGH"]), 5)
    wrong_office = rng.pick(offices)
    since = rng.day(-90)
    until = rng.day(-5)
    bars = {}
    totals = {}
    outcomes = dict(zip(offices, rng.shuffled(["cancelled"] * 2 + ["reinstated"] * 2 + ["threatened"]), strict=True))
    if case == "cancelled-counted":
        wrong_office = rng.pick([office for office in offices if outcomes[office] == "cancelled"])
    for office in offices:
        account_ids = [task.add("crm.accounts", name=rng.company().name, region=office) for _ in range(2)]
        first_amount, second_amount, lost_amount, old_amount, disputed_amount = (
            rng.between(20, 50, 10) for _ in range(5)
        )
        list_amount, discount = rng.pick([(100, 20), (100, 30), (50, 40), (80, 25), (120, 25), (100, 40)])
        deals = [
            (first_amount, 0, "won", 10),
            (second_amount, 0, "won", 30),
            (list_amount, discount, "won", 50),
            (lost_amount, 0, "lost", 30),
            (old_amount, 0, "won", 95),
            (disputed_amount, 0, "won", 20),
        ]
        for thousands, percent, stage, age_days in deals:
            fields = {"amount": thousands * 1000, "currency": rng.currency, "discount_percent": percent, "stage": stage}
            account_id = rng.pick(account_ids)
            name = rng.id("Q", 4)
            task.add(
                "crm.deals", account=account_id, name=name, close_date=rng.day(-age_days - rng.between(0, 30)), **fields
            )
        _add_call_notes(rng, task, account_id, name, outcomes[office])
        discount_amount = list_amount * discount // 100
        totals[office] = first_amount + second_amount + list_amount - discount_amount
        if outcomes[office] != "cancelled":
            totals[office] += disputed_amount
        errors_by_case = {
            "lost-deal-counted": lost_amount,
            "discount-ignored": discount_amount,
            "deal-left-out": -second_amount,
            "old-deal-counted": old_amount,
        }
        errors_by_case["cancelled-counted"] = disputed_amount
        bars[office] = totals[office] + (errors_by_case[case] if office == wrong_office else 0)
    task.attachments["sales.png"] = bar_chart(f"SALES BY REGION, THOUSAND {rng.currency}", bars, 20)
    region_label, amount_label = rng(("Wrong bar:", "Correct amount:"), ("有误的区域：", "正确金额："))
    task.prompt = rng(
        f"This chart is for the board. It should show deals won from {since} to {until}, after discounts, by the "
        "account's region in the CRM, and without those that our call notes show to be cancelled by now. I am told "
        "that one bar is off. Change nothing, and end with two lines: "
        f'"{region_label} <region code>" and "{amount_label} <full amount, not in thousands>".',
        f"这张图要给董事会看，应当是 {since} 至 {until} 期间赢单的折后金额，按 CRM 里客户所属区域汇总，"
        "跟进记录显示目前已取消的不算。"
        "听说有一根柱子不对。不要改任何数据，"
        f"最后两行请写“{region_label}<区域代码>”和“{amount_label}<以元为单位的完整金额>”。",
    )
    require_answer_line(task, "bar", region_label, wrong_office, offices)
    task.number("figure", amount_label, totals[wrong_office] * 1000)

    task.step("crm_search_accounts")
    task.step("crm_search_deals")
    task.step("crm_search_deals", offset=20)
    task.step("crm_search_activities")
    task.reply = f"{region_label} {wrong_office}\n{amount_label} {totals[wrong_office] * 1000}"
