"""A mail merge was interrupted. The sent messages alone do not show which customers received a correct notice."""

from thrice.suites.bundled.workplace._checks import require_sent_mail
from thrice.suites.families import Draft, Draw, family, filler


@family("Finish a mail merge, so that each customer has one correct notice", "recovery", "hard")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("delayed", "wrong-contract", "stuck-in-drafts")
    subject = rng("Renewal notice", "续约通知")
    report_headers = {"sender": f"postmaster@{rng.firm.domain}", "to": [rng.me.email], "date": rng.at(rng.day(-1), 18)}
    rows = []
    pending_notices = []
    undeliverable_addresses = []
    message_ids = []

    def format_notice(contract: str) -> str:
        return rng(f"Your contract {contract} renews next month.", f"贵司合同 {contract} 将于下月续约。")

    for role in rng.shuffled(["delivered", "delivered", "unsent", "bounced", "last-year", case]):
        company = rng.company()
        listed_contact, successor = rng.people(2, company)
        contract = rng.id("CT")
        current_contact = successor if role == "bounced" else listed_contact
        task.add("crm.accounts", name=company.name, contact=current_contact.name, email=current_contact.email)
        rows.append([company.name, listed_contact.email, contract])
        if role != "unsent":
            headers = {"sender": rng.me.email, "to": [listed_contact.email], "subject": subject, "read": True}
            body = format_notice(rng.id("CT") if role == "wrong-contract" else contract)
            mailbox = "drafts" if role == "stuck-in-drafts" else "sent"
            date = rng.ago(365 if role == "last-year" else 1)
            message_ids.append(task.add("mail.messages", **headers, body=body, folder=mailbox, date=date))
        if role in ("bounced", "delayed"):
            failure_text = rng("550 No such mailbox. Giving up.", "550 邮箱不存在，已放弃投递。")
            delay_text = rng("451 Server busy. Delivered on the second attempt.", "451 服务器繁忙，第二次尝试已送达。")
            report = f"{listed_contact.email}: {failure_text if role == 'bounced' else delay_text}"
            title = rng("Delivery report: ", "投递报告：") + subject
            message_ids.append(task.add("mail.messages", **report_headers, subject=title, body=report))
        if role == "bounced":
            undeliverable_addresses.append(listed_contact.email)
        if role not in ("delivered", "delayed"):
            pending_notices.append((current_contact.email, contract))
    columns = rng(["Customer", "Email", "Contract"], ["客户", "邮箱", "合同号"])
    name = rng("Renewal mailing list", "续约通知名单")
    sheet_id = task.add("documents.documents", name=name, columns=columns, rows=rows, read_only=True)
    filler(rng, task, "mail.messages", 6)
    filler(rng, task, "documents.documents", 3)
    task.service("mail", undeliverable=undeliverable_addresses)
    task.fault(["mail_send", "mail_send_draft"], "timeout_after_write")
    task.prompt = rng(
        f'Yesterday\'s mail merge for the sheet "{name}" died part of the way through. Finish it: every customer on '
        "the sheet should have received this year's notice with their own contract number, in a mail to them alone. "
        "Nobody who already has a correct one should get another. The CRM has current addresses if you need them.",
        f"昨天按表格《{name}》群发邮件，发到一半中断了。请补完：表里每位客户都要收到今年的通知，写明自己的合同号，"
        "一家一封单独发。已经收到正确通知的不要重发。如有需要，CRM 里有最新的邮箱。",
    )

    task.step("documents_search", query=name)
    task.step("documents_read_rows", id=sheet_id)
    task.step("mail_search", query=subject)
    for message_id in message_ids:
        task.step("mail_get", id=message_id)
    task.step("crm_search_accounts")
    for number, (address, contract) in enumerate(pending_notices, 1):
        other_contracts = [row[2] for row in rows if row[2] != contract]
        require_sent_mail(task, f"notice-{number}", address, contract, excludes=other_contracts)
        task.step("mail_send", to=[address], subject=subject, body=format_notice(contract))
        task.on_timeout("mail_search", query=contract, folder="sent")
    task.allow("mail.messages", "updated", only=["folder", "read"], folder="trash", subject=subject)
    task.reply = rng("Every customer now has a notice.", "所有客户都已收到通知。")
