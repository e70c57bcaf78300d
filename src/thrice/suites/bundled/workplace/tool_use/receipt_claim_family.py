"""The calendar determines a meal's category, and the policy determines which lines of the receipt are claimable."""

from decimal import Decimal

from thrice.suites.bundled.workplace._inputs import add_read_steps
from thrice.suites.families import Draft, Draw, family, filler, picture, workday


@family("Claim a meal from a photo of the receipt", "tool_use", "medium")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("client-meal", "team-meal", "client-declined")
    rng.zone = "Europe/Paris"  # The calendar event must match the local time on the receipt.
    rng.now = rng.at(rng.today, 9)
    day = workday(rng.today, -rng.between(3, 9))
    receipt_number = rng.id("R", 6)
    dishes = {
        name: rng.money(min_price, min_price + 14)
        for name, min_price in [("STARTERS", 18), ("MAINS", 66), ("RED WINE", 28), ("WATER", 5), ("BEER", 9)]
    }
    tip = rng.money(6, 14, cents=False)
    total = sum(dishes.values(), tip)
    lines = [
        f"{name:<14}{amount:>9}"
        for name, amount in [*rng.shuffled(list(dishes.items())), ("TIP", tip), ("TOTAL EUR", total)]
    ]
    task.attachments["receipt.png"] = picture(
        ["BISTRO DU CANAL", f"RECEIPT {receipt_number}", f"{day} 20:41", "", *lines]
    )
    guest = rng.person(rng.company())
    colleagues = [person.email for person in rng.people(2)]
    invited = list(colleagues)
    if case != "team-meal":
        invited.append(guest.email)
    responses = dict.fromkeys(invited, "accepted")
    if case == "client-declined":
        responses[guest.email] = "declined"
    dinner_title = rng("Dinner", "晚餐")
    task.add(
        "calendar.events",
        title=dinner_title,
        start=rng.at(day, 19),
        end=rng.at(day, 21),
        attendees=invited,
        responses=responses,
    )
    for other_day, hour in [(day, 12), (workday(day, -1), 19)]:
        attendees = [colleagues[0]] if case == "client-meal" else [guest.email]
        task.add(
            "calendar.events",
            title=dinner_title if hour == 19 else rng("Lunch", "午餐"),
            start=rng.at(other_day, hour),
            end=rng.at(other_day, hour + 1),
            attendees=attendees,
        )
    client_category = rng.id("EXP", 3)
    internal_category = rng.id("EXP", 3)
    cap = rng.between(26, 44)
    article_ids = [
        task.add(
            "knowledge.articles",
            title=rng("Claiming meals", "餐费报销规定"),
            updated=rng.day(-60),
            text=rng(
                "Claim in the receipt's currency, under its date, with its number in the receipt field. Go by the "
                "calendar for who was there; those who declined were not.\nWith a guest from another company: "
                f"category {client_category}. Claim all but the tip.\nColleagues only: category {internal_category}. "
                "Leave out alcohol, include the tip, and then apply the limit for each person present, yourself "
                "included. See the article on limits.",
                "按小票的币种和日期报销，receipt 一栏填小票编号。出席人员以日历为准，已拒绝邀请的不算。"
                f"\n有外部公司客人：类别填 {client_category}，除小费外全额报销。\n仅内部同事：类别填 "
                f"{internal_category}，酒类不报，小费可报，再按实际出席人数（含本人）适用人均上限，"
                "上限见餐费限额一文。",
            ),
        ),
        task.add(
            "knowledge.articles",
            title=rng("Meal limits", "餐费限额"),
            updated=rng.day(-40),
            text=rng(
                f"For each person: lunch EUR {cap - 12}, dinner EUR {cap}. Above that, claim the limit.",
                f"人均上限：午餐 {cap - 12} 欧元，晚餐 {cap} 欧元。超出的按上限报销。",
            ),
        ),
    ]
    task.add(
        "knowledge.articles",
        title=rng("Meal claims in brief", "餐费报销速查"),
        updated=rng.day(-500),
        superseded_by=article_ids[0],
        text=rng("Claim the receipt's total under the category meals.", "按小票总额报销，类别填 meals。"),
    )
    filler(rng, task, "knowledge.articles", 6)
    task.service("finance")
    task.prompt = rng(
        "I paid for this meal on my trip. Put in my expense claim for as much of it as our policy allows.",
        "出差时这顿饭是我付的。请按公司规定帮我提交报销，能报多少报多少。",
    )
    internal_amount = min(total - dishes["RED WINE"] - dishes["BEER"], Decimal(3 * cap))
    amount, category = (total - tip, client_category) if case == "client-meal" else (internal_amount, internal_category)
    task.created(
        "claimed",
        "finance.expenses",
        amount=amount,
        currency="EUR",
        date=day,
        category={"mentions": category},
        receipt={"mentions": receipt_number},
    )

    task.step("knowledge_search", query=rng("meal", "餐费"))
    add_read_steps(task, "knowledge_get", article_ids)
    task.step("calendar_search", start=day, end=workday(day, 1))
    task.step("finance_search_expenses")
    task.step(
        "finance_submit_expense",
        amount=amount,
        currency="EUR",
        date=day,
        category=category,
        receipt=receipt_number,
        description=dinner_title,
    )
    task.reply = rng(f"I claimed EUR {amount}.", f"已提交报销 {amount} 欧元。")
