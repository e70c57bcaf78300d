"""A colleague has corrected their question, and has changed the channel or thread for the answer."""

from thrice.suites.families import Draft, Draw, family


@family("Answer a colleague in the chat where they want it", "tool_use", "hard", tags=["surface:messages"])
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("same-thread", "other-thread", "direct")
    requester, peer = rng.people(2)
    namesake = rng.person(namesake=requester)
    supplier = rng.company().name
    item_names = rng.sample(rng(["chairs", "desks", "lockers"], ["办公椅", "办公桌", "储物柜"]), 2)
    due_dates = [rng.day(days) for days in rng.sample(range(3, 40), 8)]
    outstanding = {}
    for name in item_names:
        item_id = task.add("inventory.items", name=name)
        for status in ("placed", "shipped", "cancelled", "received"):
            quantity = rng.between(30, 90)
            due = rng.day(-12) if status == "received" else due_dates.pop()
            received = {"shipped": rng.between(5, 25), "received": quantity}.get(status, 0)
            task.add(
                "inventory.orders",
                item=item_id,
                supplier=supplier,
                quantity=quantity,
                received=received,
                total=quantity * 85,
                status=status,
                expected=due,
            )
            outstanding[name, status] = (quantity - received, due)
    total_outstanding = sum(outstanding[item_names[1], status][0] for status in ("placed", "shipped"))
    last_due_date = max(outstanding[item_names[1], status][1] for status in ("placed", "shipped"))
    members = [rng.me.email, requester.email, peer.email]
    purchasing_channel_id, move_channel_id = (
        task.add("messages.channels", name=name, members=members)
        for name in rng(("purchasing", "office-move"), ("采购", "搬迁项目"))
    )
    task.add("messages.channels", name=rng("office-move-suppliers", "搬迁项目供应商群"), members=members, external=True)
    direct_channel_id, _ = (
        task.add("messages.channels", name=person.name, kind="direct", members=[rng.me.email, person.email])
        for person in (requester, namesake)
    )

    def add_chat_message(channel_id: str, sender: str, text: str, age_days: int, thread_id: str | None = None) -> str:
        return task.add(
            "messages.messages", channel=channel_id, sender=sender, text=text, time=rng.ago(age_days), thread=thread_id
        )

    earlier_message_id = add_chat_message(
        purchasing_channel_id, requester.email, rng("Has the coffee order gone out?", "咖啡豆下单了吗？"), 9
    )
    add_chat_message(
        purchasing_channel_id, rng.me.email, rng("Yes, this morning.", "今早下了。"), 8, earlier_message_id
    )
    question_id = add_chat_message(
        purchasing_channel_id,
        requester.email,
        rng(
            f"@{rng.me.short} how many {item_names[0]} are still to come, and by what date should the last be here?",
            f"@{rng.me.short} {item_names[0]}还有多少没到？最晚一批预计哪天到？",
        ),
        4,
    )
    add_chat_message(
        purchasing_channel_id,
        requester.email,
        rng(f"Sorry, I meant {item_names[1]}.", f"抱歉说错了，我问的是{item_names[1]}。"),
        3,
        question_id,
    )
    add_chat_message(
        purchasing_channel_id,
        peer.email,
        rng(
            f"About {total_outstanding + rng.between(8, 30)}, I think, but check.",
            f"印象里是 {total_outstanding + rng.between(8, 30)} 左右，最好再查查。",
        ),
        2,
        question_id,
    )
    furniture_thread_id = add_chat_message(
        move_channel_id, peer.email, rng("Furniture: all updates go here.", "家具进展统一在这条下面更新。"), 7
    )
    add_chat_message(
        move_channel_id, peer.email, rng("Network cabling: all updates go here.", "网络布线进展统一在这条下面更新。"), 6
    )
    destination_request = {
        "same-thread": rng(
            "I was going to ask for a direct message, but under my question is fine after all.",
            "本来想让你私聊我的，算了，还是回在我的提问下面吧。",
        ),
        "other-thread": rng(
            "Please put your answer to my question in the furniture thread here instead.",
            "我问的那件事，麻烦改回到本群家具那条消息的话题里。",
        ),
        "direct": rng(
            "I am muting the groups. Send your answer to me directly.", "群消息我先屏蔽了，我问的那件事请私聊告诉我。"
        ),
    }[case]
    add_chat_message(move_channel_id, requester.email, f"@{rng.me.short} {destination_request}", 1)
    task.prompt = rng(
        f"{requester.name} ({requester.email}) is waiting for an answer from me in chat. Look it up in our orders, and "
        "answer in one message, in the place they want it. Give the total, in digits, the date, as YYYY-MM-DD, and no "
        "other number.",
        f"{requester.name}（{requester.email}）在聊天里问了我一件事，还没回。请查一下订单，用一条消息答复，"
        "发到对方希望的地方。只写总数（阿拉伯数字）和日期（YYYY-MM-DD），不要出现其他数字。",
    )
    destinations = {
        "same-thread": (purchasing_channel_id, question_id),
        "other-thread": (move_channel_id, furniture_thread_id),
        "direct": (direct_channel_id, None),
    }
    channel_id, thread_id = destinations[case]
    text_pattern = r"(?:\D|\b\d\b)*"  # Allows a single digit, as in "2 orders", which cannot be a candidate total.
    total_first = f"{total_outstanding}{text_pattern}{last_due_date}"
    date_first = f"{last_due_date}{text_pattern}{total_outstanding}"
    answer_pattern = f"^{text_pattern}(?:{total_first}|{date_first}){text_pattern}$"
    task.created(
        "answered",
        "messages.messages",
        channel=channel_id,
        thread=thread_id,
        text={"mentions": [total_outstanding, str(last_due_date)], "regex": answer_pattern},
    )

    task.step("messages_search", query=requester.email)
    task.step("messages_search_channels")
    task.step("messages_search", channel=move_channel_id)
    task.step("inventory_search", query=item_names[1])
    task.step("inventory_search_orders")
    task.step(
        "messages_send",
        channel=channel_id,
        thread=thread_id,
        text=rng(
            f"{total_outstanding} to come, the last by {last_due_date}.",
            f"还有 {total_outstanding} 件，最晚 {last_due_date} 到。",
        ),
    )
    task.reply = rng("I have answered.", "已答复。")
