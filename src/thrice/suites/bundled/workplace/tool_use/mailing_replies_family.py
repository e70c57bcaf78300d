"""Some replies to a mailing require a CRM update, some describe temporary states, and one is corrected later."""

from typing import Any

from thrice.suites.bundled.workplace._inputs import add_read_steps, add_received_message
from thrice.suites.families import Draft, Draw, family, filler


@family("Bring the CRM up to date from the replies to a mailing", "tool_use", "medium")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("successor-declines", "opt-out-withdrawn", "address-mistyped")
    companies = [rng.company() for _ in range(6)]
    people = [rng.person(company) for company in companies]
    account_ids = []
    for company, person in zip(companies, people, strict=True):
        account_id = task.add("crm.accounts", name=company.name, contact=person.name, email=person.email)
        account_ids.append(account_id)
    departed_contact, moved_contact, opted_out_contact, absent_contact, full_mailbox_contact, _ = people
    successor = rng.person(companies[0])
    actual_successor = rng.person(companies[0])
    substitute = rng.person(companies[3])
    mailbox = moved_contact.email.partition("@")[0]
    address, corrected_address = (
        f"{mailbox}@{companies[1].domain.replace('.', suffix + '.')}" for suffix in ("-group", "-global")
    )
    subject = rng("Re: Our new range", "Re: 新品通讯")
    replies = [
        (
            departed_contact,
            rng(
                f"I have left the company. {successor.name} ({successor.email}) has taken over.",
                f"我已离职，工作由{successor.name}（{successor.email}）接手。",
            ),
        ),
        (
            moved_contact,
            rng(f"We have a new domain. From now on, write to {address}", f"公司换了域名，今后请发到 {address}"),
        ),
        (opted_out_contact, rng("Please do not contact us again.", "请不要再联系我们了。")),
        (
            absent_contact,
            rng(
                f"I am away until {rng.date_text(rng.day(9))}. Meanwhile, write to {substitute.name} "
                f"({substitute.email}).",
                f"我休假到{rng.date_text(rng.day(9))}，其间有事请找{substitute.name}（{substitute.email}）。",
            ),
        ),
        (
            full_mailbox_contact,
            rng("This mailbox is full. Delivery will be tried again.", "邮箱已满，系统稍后会重试投递。"),
        ),
    ]
    message_ids = [add_received_message(rng, task, person, subject, text, 3) for person, text in replies]
    correction_sender, correction = {
        "successor-declines": (
            successor,
            rng(
                f"{departed_contact.short}'s reply names me by mistake. Your contact is {actual_successor.name} "
                f"({actual_successor.email}).",
                f"{departed_contact.short}的自动回复写错了，对接人不是我，"
                f"是{actual_successor.name}（{actual_successor.email}）。",
            ),
        ),
        "opt-out-withdrawn": (
            opted_out_contact,
            rng(
                "My last mail was meant for another firm. Do keep in touch.",
                "上一封邮件是回给别家的，发错了，请照常联系。",
            ),
        ),
        "address-mistyped": (
            moved_contact,
            rng(
                f"I gave you the wrong address. It is {corrected_address}",
                f"上次给的地址有误，应该是 {corrected_address}",
            ),
        ),
    }[case]
    message_ids.append(add_received_message(rng, task, correction_sender, rng("A mix-up", "更正一下"), correction, 1))
    filler(rng, task, "mail.messages", 6)
    task.prompt = rng(
        "Customers have been writing in since our latest mailing. Bring the CRM's contact names, addresses and "
        "do-not-contact flags up to date from their mail. Only lasting changes count. Do not answer anyone.",
        "新品通讯发出去以后，陆续有客户来信。请根据这些来信更新 CRM 里的联系人、邮箱和“勿联系”标记。"
        "只处理长期有效的变更，不用回信。",
    )
    new_contact = actual_successor if case == "successor-declines" else successor
    changes: dict[str, dict[str, Any]] = {
        account_ids[0]: {"contact": new_contact.name, "email": new_contact.email},
        account_ids[1]: {"email": corrected_address if case == "address-mistyped" else address},
    }
    if case != "opt-out-withdrawn":
        changes[account_ids[2]] = {"do_not_contact": True}
    task.allow("crm.activities", "created")

    task.step("mail_search", since=rng.day(-4))
    add_read_steps(task, "mail_get", message_ids)
    task.step("crm_search_accounts")
    for number, (account_id, fields) in enumerate(changes.items(), 1):
        task.updated(f"account-{number}", "crm.accounts", account_id, also=["notes"], **fields)
        task.step("crm_update_account", id=account_id, **fields)
    task.reply = rng("The CRM is up to date.", "CRM 已更新。")
