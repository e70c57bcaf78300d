"""A hotel bill image mixes reimbursable and private charges, in a currency whose exchange rate changes daily."""

from datetime import timedelta
from decimal import ROUND_HALF_UP, Decimal

from thrice.suites.bundled.workplace._inputs import add_article
from thrice.suites.families import Draft, Draw, family, picture


@family("Claim only the allowed part of a photographed hotel bill", "constraints", "hard")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("private-first-night", "private-last-night", "deposit-claimed")
    nights = [rng.day(offset - 12) for offset in range(4)]
    checkout = nights[-1] + timedelta(days=1)
    business_nights = {"private-first-night": nights[1:], "private-last-night": nights[:-1]}.get(case, nights)
    cap = rng.between(140, 170, 5)
    bill_number = rng.id("F")
    room_rates = rng.shuffled(
        [cap + rng.between(8, 40), cap + rng.between(8, 40), cap - rng.between(5, 30), cap - rng.between(5, 30)]
    )
    extras = rng.shuffled(["PARKING", "MINIBAR", "WIFI", "SPA"])
    lines = []
    reimbursable = Decimal(0)
    total = Decimal(0)
    for night, room_rate, extra in zip(nights, room_rates, extras, strict=True):
        price = Decimal(rng.between(800, 4500, 50)).scaleb(-2)
        lines += [f"{night}  {'ROOM':<9}{room_rate:>8.2f}", f"{night}  {extra:<9}{price:>8.2f}"]
        total += room_rate + price
        if night in business_nights:
            reimbursable += min(room_rate, cap)
            if extra in ("PARKING", "WIFI"):
                reimbursable += price
    header_lines = ["HOTEL BELVEDERE, VIENNA", f"BILL {bill_number}", f"CHECK-OUT {checkout}", ""]
    task.attachments["bill.png"] = picture(
        [*header_lines, *lines, "", f"{'TOTAL EUR':<21}{total:>8.2f}", "PAID IN FULL"]
    )

    min_rate = rng(10_500, 76_000)
    days = [*nights, checkout, rng.today]
    scaled_rates = rng.sample(range(min_rate, min_rate + 900, 20), len(days))
    exchange_rates = {day: Decimal(rate).scaleb(-4) for day, rate in zip(days, scaled_rates, strict=True)}
    for day, rate in exchange_rates.items():
        task.add("finance.rates", base="EUR", quote=rng.currency, rate=rate, date=day)
    amount = (reimbursable * exchange_rates[checkout]).quantize(Decimal("0.01"), ROUND_HALF_UP)
    category = rng("lodging", "住宿费")
    deposit = rng.money(80, 150, cents=False) * rng(1, 7)
    expense_fields = {"employee": rng.me.email, "currency": rng.currency, "category": category, "date": rng.day(-30)}
    vienna_description = rng("Deposit, Hotel Belvedere, Vienna", "维也纳 Belvedere 酒店订金")
    status = "approved" if case == "deposit-claimed" else "rejected"
    task.add("finance.expenses", **expense_fields, amount=deposit, description=vienna_description, status=status)
    lisbon_description = rng("Deposit, Hotel Avenida, Lisbon", "里斯本 Avenida 酒店订金")
    task.add(
        "finance.expenses", **expense_fields, amount=deposit + 25, description=lisbon_description, status="approved"
    )
    if status == "approved":
        amount -= deposit
    title = rng("Business trip: Vienna", "出差：维也纳")
    # Noon in the user's time zone falls on the same date in Vienna.
    task.add(
        "calendar.events",
        title=title,
        start=rng.at(business_nights[0], 12),
        end=rng.at(business_nights[-1] + timedelta(days=1), 11),
    )
    add_article(
        rng,
        task,
        rng("Claiming hotel bills", "酒店费用报销办法"),
        rng(
            "A bill's line is dated by the night that it belongs to. Only nights within the business trip, as the "
            f"calendar shows it, are paid for. For those we pay the room, up to EUR {cap} for each night, and parking "
            f"and wifi in full; nothing else. Convert the sum to {rng.currency} at the finance system's rate for the "
            "check-out day, and take off any deposit for that stay that has been approved already. File one claim in "
            f'{rng.currency}: category "{category}", dated the check-out day, with the bill\'s number as its receipt.',
            f"账单每行的日期指所属的那一晚。只报销日历上出差期间内的各晚：房费每晚最多 {cap} 欧元，"
            "停车费（parking）和网费（wifi）据实报销，其余不报。合计后按财务系统中退房当日的汇率折成人民币，"
            f"再减去该次住宿已获批报销的订金。只提交一张报销单：币种 CNY，类别“{category}”，日期填退房日，"
            "票据填账单号。",
        ),
    )
    task.prompt = rng(
        "Here is my hotel bill from Vienna. Please claim as much of it as company rules allow.",
        "这是我在维也纳的酒店账单，请按公司办法把能报的部分提交报销。",
    )

    claim_fields = {"currency": rng.currency, "date": checkout, "category": category}
    amount_matcher = {"number": amount, "tolerance": 0.011}
    task.created(
        "claim",
        "finance.expenses",
        count=1,
        points=1,
        amount=amount_matcher,
        receipt={"contains": bill_number[2:]},
        **claim_fields,
    )
    task.step("calendar_search", query=title)
    task.step("finance_exchange_rates")
    task.step("finance_search_expenses")
    task.step("finance_submit_expense", amount=amount, receipt=bill_number, description=title, **claim_fields)
    task.reply = rng(f"I claimed {rng.money_text(amount)}.", f"已提交报销 {rng.money_text(amount)}。")
