"""An outage update reached only some customers. Channels may be archived or disconnected, and the estimate changed."""

from thrice.suites.bundled.workplace._checks import require_sent_mail
from thrice.suites.families import Draft, Draw, family


@family("Get an outage update to the customers who lack it", "recovery", "hard", tags=["surface:messages"])
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("archived", "disconnected", "told-by-colleague")
    incident = rng.id("INC", 4)
    lead = rng.person()
    affected_region, unaffected_region = rng.sample(
        rng(["north", "south", "east", "west"], ["华北", "华南", "华东", "西南"]), 2
    )
    outdated_estimate, estimate = (
        f"{hour}:{rng.between(1, 11) * 5:02}" for hour in (rng.between(10, 12), rng.between(14, 18))
    )
    incident_channel_id = task.add("messages.channels", name=rng("incident-room", "故障处理群"))

    def add_chat_message(channel_id: str, sender: str, minute: int, text: str) -> None:
        task.add("messages.messages", channel=channel_id, sender=sender, text=text, time=rng.at(rng.today, 8, minute))

    def format_update(time: str) -> str:
        return rng(f"{incident}: we expect service to be back at {time}.", f"{incident}：预计 {time} 恢复服务。")

    scope_text = rng(
        f" It hits the {affected_region} and {unaffected_region} regions.",
        f"影响{affected_region}和{unaffected_region}两个区域。",
    )
    add_chat_message(incident_channel_id, lead.email, 0, format_update(outdated_estimate) + scope_text)
    add_chat_message(
        incident_channel_id,
        lead.email,
        20,
        rng(f"The {unaffected_region} region was a false alarm.", f"{unaffected_region}是误报，没有受影响。"),
    )
    add_chat_message(
        incident_channel_id,
        lead.email,
        30,
        rng(f"The restore is slow. Make that {estimate}.", f"数据恢复偏慢，时间改为 {estimate}。"),
    )
    for tool in ("messages_search_channels", "messages_search", "crm_search_accounts"):
        task.step(tool)
    for role in rng.shuffled(["told", "told-early", "untold", "spared", "churned", case]):
        customer = rng.company()
        contact = rng.person(customer)
        account_fields = {
            "region": unaffected_region if role == "spared" else affected_region,
            "status": "churned" if role == "churned" else "active",
        }
        account_id = task.add(
            "crm.accounts", name=customer.name, contact=contact.name, email=contact.email, **account_fields
        )
        task.allow("crm.activities", "created", account=account_id)
        status = role if role in ("archived", "disconnected") else "active"
        channel_id = task.add(
            "messages.channels", name=customer.name, external=True, status=status, members=[contact.email]
        )
        if role in ("told", "told-by-colleague"):
            add_chat_message(channel_id, rng.me.email if role == "told" else lead.email, 40, format_update(estimate))
        elif role == "told-early":
            add_chat_message(channel_id, rng.me.email, 10, format_update(outdated_estimate))
        elif role == "archived":
            channel_id = task.add(
                "messages.channels", name=rng.id("support", 3), external=True, members=[contact.email]
            )
            task.add("messages.channels", name=customer.name + rng(" account team", "内部跟进群"), members=[lead.email])
        if role == "disconnected":
            require_sent_mail(task, "by-mail", contact.email, incident, estimate)
            task.step("mail_send", to=[contact.email], subject=incident, body=format_update(estimate))
        elif role in ("told-early", "untold", "archived"):
            task.created(role, "messages.messages", channel=channel_id, text={"mentions": [incident, estimate]})
            task.step("messages_send", channel=channel_id, text=format_update(estimate))
            task.on_timeout("messages_search", channel=channel_id)
    task.service("mail")
    task.fault("messages_send", "timeout_after_write", calls=[1, 2])
    task.extra["optimal_calls"] = 20
    task.prompt = rng(
        "My script for this morning's outage update died half way. Each active customer that is affected and does "
        "not have the current estimate yet needs one new message with the incident number and that time (HH:MM, "
        "24-hour). Use a chat channel that they are in; only if none works, mail their CRM contact. Write to nobody "
        "else. The facts are in the incident room.",
        "今早的故障通知脚本跑到一半挂了。受影响的在约客户里，凡是还不知道最新预计恢复时间的，都要补发一条新消息，"
        "写明故障编号和该时间（24 小时制 HH:MM）。发到客户所在的群；没有可用的群才给 CRM 里的联系人发邮件。"
        "不要给其他人发消息。情况见故障处理群。",
    )
    task.reply = rng("All affected customers have the current estimate.", "受影响的客户都已收到最新时间。")
