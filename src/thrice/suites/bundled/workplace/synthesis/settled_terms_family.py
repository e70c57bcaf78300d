"""The agreed terms are distributed across earlier sessions, among rejected suggestions and another customer's terms."""

from datetime import timedelta

from thrice.suites.bundled.workplace._inputs import add_read_steps
from thrice.suites.families import Draft, Draw, family


@family("Recover a deal's terms from earlier conversations", "synthesis", "hard", tags=["surface:sessions"])
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("condition-met", "condition-unmet", "withdrawn")
    client = rng.company().name
    other_client = rng.company().name
    contact = rng.person().name
    initial_discount, base_discount, long_term_discount, suggested_discount, other_client_discount = rng.sample(
        range(4, 19), 5
    )
    base_discount, long_term_discount = sorted([base_discount, long_term_discount])
    seats = rng.between(40, 120, 5)
    extra_seats = rng.between(6, 24)
    price = rng.between(110, 290, 10)
    account_id = task.add("crm.accounts", name=client, contact=contact)
    deal_name = rng("Renewal", "续约")
    deal_id = task.add(
        "crm.deals",
        account=account_id,
        name=deal_name,
        stage="negotiation",
        amount=(seats - 10) * price,
        currency=rng.currency,
    )
    task.add(
        "crm.deals",
        account=account_id,
        name=rng("Training", "培训"),
        stage="proposal",
        amount=rng.between(2000, 6000, 100),
        currency=rng.currency,
    )
    task.add(
        "crm.deals",
        account=task.add("crm.accounts", name=other_client),
        name=deal_name,
        stage="negotiation",
        amount=rng.between(9000, 30_000, 100),
        currency=rng.currency,
    )
    years = 2 if case == "condition-unmet" else 3
    task.add(
        "crm.activities",
        account=account_id,
        kind="call",
        time=rng.ago(10),
        text=rng(f"{contact} is thinking of {5 - years} years.", f"{contact}在考虑签 {5 - years} 年。"),
    )
    task.add(
        "crm.activities",
        account=account_id,
        kind="call",
        time=rng.ago(1),
        text=rng(f"{contact} confirms a term of {years} years.", f"{contact}确认签 {years} 年。"),
    )

    def add_session(title: str, age_days: int, *turns: str) -> str:
        start = rng.ago(age_days)
        session_id = task.add(
            "sessions.sessions", title=title, user=rng.me.email, updated=start + timedelta(minutes=len(turns))
        )
        for index, text in enumerate(turns):
            task.add(
                "sessions.turns",
                session=session_id,
                role="assistant" if index % 2 else "user",
                text=text,
                time=start + timedelta(minutes=index),
            )
        return session_id

    acknowledgement = rng("Noted.", "记下了。")
    discount_update = (
        rng(
            "And forget the special rate for a long term. They get the ordinary discount that I set.",
            "另外，长约的特别折扣作废，就给我定的普通折扣。",
        )
        if case == "withdrawn"
        else rng("The discounts stay as I set them.", "折扣还按我定的来。")
    )
    session_ids = [
        add_session(
            rng("Renewal planning", "续约计划"),
            14,
            rng(
                f"For {client}: {seats} seats at {rng.money_text(price)} a year each, {initial_discount}% off.",
                f"{client}：{seats} 个席位，每席每年 {rng.money_text(price)}，优惠 {initial_discount}%。",
            ),
            acknowledgement,
        ),
        add_session(
            rng("Pipeline review", "商机梳理"),
            9,
            rng(
                f"Make {client}'s discount {base_discount}% instead, or {long_term_discount}% if they commit to three "
                "years.",
                f"{client}的优惠改成 {base_discount}%；如果肯签三年，就给 {long_term_discount}%。",
            ),
            acknowledgement,
            rng(f"{other_client} gets {other_client_discount}%.", f"{other_client}给 {other_client_discount}%。"),
            acknowledgement,
        ),
        add_session(
            rng("Travel plans", "出差安排"),
            6,
            rng("Remind me to take the early train.", "提醒我坐早班车。"),
            acknowledgement,
            rng(
                f"By the way, {contact} rang: add {extra_seats} seats to their renewal. {discount_update}",
                f"对了，{contact}来电话，续约再加 {extra_seats} 个席位。{discount_update}",
            ),
            acknowledgement,
        ),
        add_session(
            rng(f"{client} renewal", f"{client}续约"),
            3,
            rng("How could we close this sooner?", "这单怎么才能快点签？"),
            rng(
                f"I suggest a final discount of {suggested_discount}% for {client}.",
                f"建议给{client}的最终优惠定为 {suggested_discount}%。",
            ),
            rng("No, leave it as it was.", "不了，维持原样。"),
        ),
    ]
    for age_days, title in zip((2, 7), rng(["Slide layout", "Lunch ideas"], ["幻灯片排版", "午餐推荐"]), strict=True):
        add_session(title, age_days, rng("Keep it simple.", "简单点就好。"), acknowledgement)
    task.prompt = rng(
        f"Over the last two weeks I worked out the {client} renewal with you, in several other conversations. Put "
        "what I settled on into the CRM deal: the amount for one year before discount, and the discount. Leave its "
        "other fields alone.",
        f"这两周我在另外几个会话里陆续和你敲定了{client}的续约条件。请把我最终定下的内容填到 CRM 的商机里："
        "一年的折前金额，以及优惠百分比。其他字段不要动。",
    )
    terms = {
        "amount": (seats + extra_seats) * price,
        "discount_percent": long_term_discount if case == "condition-met" else base_discount,
    }
    task.updated("terms", "crm.deals", deal_id, amount=terms["amount"], discount_percent=terms["discount_percent"])

    task.step("sessions_search")
    add_read_steps(task, "sessions_history", session_ids)
    task.step("crm_search_accounts", query=client)
    task.step("crm_get_account", id=account_id)
    task.step("crm_search_activities", account=account_id)
    task.step("crm_update_deal", id=deal_id, **terms)
    task.reply = rng("The deal now has the terms that you settled on.", "已按你最终定下的条件更新商机。")
