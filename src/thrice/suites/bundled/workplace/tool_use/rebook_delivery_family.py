"""Sign in to a carrier's site, identify the package that contains the item, and book a slot that is free."""

from thrice.suites.bundled.workplace._inputs import add_read_steps, add_received_message
from thrice.suites.families import Draft, Draw, family, filler, workday


@family("Rebook a missed delivery on a carrier's site", "tool_use", "hard", tags=["surface:browser"])
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("original", "split", "replaced")
    carrier = rng.company()
    customer_number = rng.id("CU", 6)
    pin = str(rng.between(1000, 9999))
    site = f"https://{carrier.domain}"
    clerk = rng.person(carrier)
    subject = rng(f"{carrier.name}: we missed you", f"{carrier.name}：派送未成功")
    message_ids = [
        add_received_message(
            rng,
            task,
            clerk,
            subject,
            rng(
                f"Rebook at {site} with customer number {customer_number} and PIN {int(pin) - 437}.",
                f"请到 {site} 重新预约，客户号 {customer_number}，验证码 {int(pin) - 437}。",
            ),
            3,
        ),
        add_received_message(
            rng,
            task,
            clerk,
            rng(f"{carrier.name}: new PIN", f"{carrier.name}：验证码已更新"),
            rng(f"Your PIN is now {pin}.", f"您的新验证码是 {pin}。"),
            1,
        ),
    ]
    filler(rng, task, "mail.messages", 8)
    slots = [(workday(rng.today, day), hour) for day in (1, 2, 3, 4) for hour in (9, 13, 15)]
    offered_slots = sorted(rng.sample(slots, 8))
    expected_index = rng.between(2, 5)
    for day, hour in [*offered_slots[:expected_index], offered_slots[expected_index + 1]]:
        minute = rng.pick([0, 45, 90])
        span = {"start": rng.at(day, hour, minute), "end": rng.at(day, hour, minute + 30)}
        task.add("calendar.events", title=rng("Call with a customer", "客户电话会"), organizer=rng.me.email, **span)
    options = [f"{day} {hour:02}:00-{hour + 2}:00" for day, hour in offered_slots]
    target_item, *other_items = rng.shuffled(
        rng(["monitor arm", "label printer", "headset", "dock"], ["显示器支架", "标签打印机", "耳机", "扩展坞"])
    )
    original_number, split_number, replacement_number = (rng.id("PK", 6) for _ in range(3))
    contents_text = rng(f"Packed: {target_item}, {other_items[0]}.", f"装箱内容：{target_item}、{other_items[0]}。")
    update_text = {
        "original": rng(
            f"The {other_items[0]} did not fit, and travels in {split_number}.",
            f"{other_items[0]}装不下，已改由 {split_number} 寄送。",
        ),
        "split": rng(
            f"The {target_item} did not fit, and travels in {split_number}.",
            f"{target_item}装不下，已改由 {split_number} 寄送。",
        ),
        "replaced": rng(
            f"Damaged in transit. The sender has sent it all again as {replacement_number}.",
            f"运输途中破损，寄件方已整单重发，新单号 {replacement_number}。",
        ),
    }[case]
    expected_number = {"original": original_number, "split": split_number, "replaced": replacement_number}[case]
    sign_in_form = {
        "name": "sign-in",
        "inputs": [{"name": "customer", "accepts": customer_number}, {"name": "pin", "accepts": pin}],
        "leads_to": f"{site}/parcels",
    }
    task.add(
        "browser.pages",
        url=site,
        title=carrier.name,
        text=rng("Sign in to see your parcels.", "登录后查看包裹。"),
        forms=[sign_in_form],
    )
    links = {
        tracking_number: f"{site}/parcels/{tracking_number}"
        for tracking_number in rng.shuffled([original_number, split_number, replacement_number])
    }
    task.add(
        "browser.pages", url=f"{site}/parcels", text=rng("Your parcels", "我的包裹"), links=links, needs_form="sign-in"
    )
    for tracking_number, url in links.items():
        text = (
            f"{contents_text}\n{update_text}"
            if tracking_number == original_number
            else rng("The sender did not declare the contents.", "寄件方未填写内件信息。")
        )
        form = {
            "name": "rebook",
            "inputs": [{"name": "slot", "required": True, "options": options}],
            "result": rng("Booked.", "预约成功。"),
        }
        task.add("browser.pages", url=url, title=tracking_number, text=text, forms=[form], needs_form="sign-in")
    task.fault("browser_submit", "server_error", calls=[1, 3])
    task.prompt = rng(
        f"I missed the delivery of my {target_item} from {carrier.name}; they have mailed me. Rebook just that parcel "
        "on their site, for the earliest slot in which my calendar is clear from start to end. Do not add it to the "
        "calendar.",
        f"{carrier.name}送{target_item}来的时候我不在，他们给我发过邮件。请到他们网站上重新预约，只约这一个包裹，"
        "选我日历上整段都有空的最早时段。不用往日历里加日程。",
    )
    task.created(
        "rebooked",
        "browser.submissions",
        url=links[expected_number],
        values={"fields": {"slot": options[expected_index]}},
    )
    task.allow("browser.submissions", form="sign-in")

    task.step("mail_search", query=carrier.name)
    add_read_steps(task, "mail_get", message_ids)
    tab_id = task.step("browser_open", url=site)["tab"]
    task.step(
        "browser_submit",
        tab=tab_id,
        form="sign-in",
        values=[{"name": "customer", "value": customer_number}, {"name": "pin", "value": pin}],
    )
    for tracking_number in dict.fromkeys([original_number, expected_number]):
        task.step("browser_open", tab=tab_id, url=links[tracking_number])
    task.step("calendar_search", start=rng.today, end=rng.day(8))
    task.step("browser_submit", tab=tab_id, form="rebook", values=[{"name": "slot", "value": options[expected_index]}])
    task.reply = rng(
        f"{expected_number} is booked for {options[expected_index]}.",
        f"{expected_number} 已约在 {options[expected_index]}。",
    )
