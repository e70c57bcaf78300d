"""One rejected claim still needs a correction. The portal's form times out and accepts duplicate submissions."""

from thrice.suites.families import Draft, Draw, family, filler


@family("Correct a rejected warranty claim, and file it only once", "recovery", "hard", tags=["surface:browser"])
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("serial", "invoice", "delivered")
    manufacturer = rng.company()
    site_url = f"https://warranty.{manufacturer.domain}"
    reasons = {
        "serial": rng("the serial is not that of the unit now installed", "序列号与现装设备不符"),
        "invoice": rng("that invoice is void", "该发票已作废"),
        "delivered": rng("the date is not that of the actual delivery", "日期不是实际到货日期"),
    }
    claim_numbers = {role: rng.id("WC") for role in ("paid", "refiled", "owed", "expired")}
    pending_claim_number = rng.id("WC")
    new_claim_number = rng.id("WC")
    links = {}
    tickets = {}
    corrected_values = {}
    for role, claim_number in rng.shuffled(list(claim_numbers.items())):
        asset = rng.id("AST", 4)
        age_days = rng.between(60, 200)
        filed_values = {
            "serial": rng.id("SN", 7),
            "invoice": rng.id("INV"),
            "delivered": rng.day(-age_days).isoformat(),
        }
        true_values = {
            "serial": rng.id("SN", 7),
            "invoice": rng.id("INV"),
            "delivered": rng.day(9 - age_days).isoformat(),
        }
        corrected_values[role] = {"claim": claim_number} | filed_values | {case: true_values[case]}
        decision_text = {
            "paid": rng("Accepted.", "已受理。"),
            "expired": rng(
                "Rejected: water damage is not covered. This is final.", "已驳回：进水不在保修范围，不可再提交。"
            ),
        }.get(role, rng(f"Rejected: {reasons[case]}.", f"已驳回：{reasons[case]}。"))
        if role == "refiled":
            decision_text += rng(
                f" Correction {pending_claim_number} is under review.", f"更正申请 {pending_claim_number} 正在审核。"
            )
        details = "; ".join(f"{key}: {value}" for key, value in filed_values.items())
        links[claim_number] = f"{site_url}/claims/{claim_number}"
        task.add(
            "browser.pages",
            url=links[claim_number],
            title=claim_number,
            text=f"{rng('Asset', '资产')} {asset}. {details}\n{decision_text}",
        )
        loan_serial = rng.id("SN", 7)
        correct_value = true_values[case]
        comment_texts = {
            "serial": rng(
                [
                    f"We have {loan_serial} on loan for now.",
                    f"The loan unit went back. {correct_value} is installed for good.",
                ],
                [f"暂时借用 {loan_serial}。", f"借用机已归还，正式换装的是 {correct_value}。"],
            ),
            "invoice": rng(
                [
                    f"The invoice was voided and reissued as {correct_value}.",
                    f"Cables were billed apart, on {rng.id('INV')}.",
                ],
                [f"原发票作废，重开为 {correct_value}。", f"线缆另行开票：{rng.id('INV')}。"],
            ),
            "delivered": rng(
                [
                    f"It came late: signed for on {correct_value}.",
                    f"It was first switched on on {rng.day(14 - age_days)}.",
                ],
                [f"到货晚了，{correct_value} 才签收。", f"{rng.day(14 - age_days)} 首次开机。"],
            ),
        }[case]
        comments = [{"text": text, "time": rng.ago(40 - 5 * index)} for index, text in enumerate(comment_texts)]
        subject = rng(f"Printer {asset}", f"打印机 {asset}")
        ticket_id = task.add("helpdesk.tickets", subject=subject, comments=comments, created=rng.ago(age_days))
        tickets[role] = asset, ticket_id
    filler(rng, task, "helpdesk.tickets", 3)
    form_url = f"{site_url}/correct"
    receipt_url = f"{site_url}/receipt"
    menu = rng(["Correct a claim", "Today's receipt"], ["提交更正", "今日回执"])
    notice = rng(
        "Claim pages are updated overnight. Today's filings show only on today's receipt. Duplicates void a claim.",
        "申请页面每晚更新，当天提交的内容只在“今日回执”显示。重复提交会导致申请作废。",
    )
    task.add(
        "browser.pages",
        url=site_url,
        title=manufacturer.name,
        text=notice,
        links=links | {menu[0]: form_url, menu[1]: receipt_url},
    )
    inputs = [{"name": name, "required": True} for name in corrected_values["owed"]]
    hint = rng(
        "Give the rejected claim's number and all its details. Dates: YYYY-MM-DD.",
        "请填写被驳回的申请号及全部信息，日期格式 YYYY-MM-DD。",
    )
    task.add(
        "browser.pages",
        url=form_url,
        text=hint,
        forms=[{"name": "correction", "inputs": inputs, "leads_to": receipt_url}],
    )
    confirmation = rng(
        f"Correction received. Its number is {new_claim_number}.", f"更正已收到，新申请号 {new_claim_number}。"
    )
    task.add("browser.pages", url=receipt_url, text=confirmation, needs_form="correction")
    task.fault("browser_submit", "timeout_after_write")
    task.prompt = rng(
        f"Some of our warranty claims at {site_url} were rejected. File a correction for whatever can still be "
        "corrected and has not been, and tell me the new claim number. Each printer's history is in the helpdesk.",
        f"我们在 {site_url} 上的保修申请有被驳回的。还能更正、又还没更正过的，请提交更正，并告诉我新的申请号。"
        "每台打印机的记录都在工单系统里。",
    )
    target_asset, target_ticket_id = tickets["owed"]
    task.created("correction", "browser.submissions", points=3, values={"fields": corrected_values["owed"]})
    task.check("new-number", "reply", text={"mentions": new_claim_number})
    task.allow(
        "helpdesk.tickets", "updated", only=["comments"], id=target_ticket_id, comments={"mentions": new_claim_number}
    )

    for url in (site_url, *links.values()):
        task.step("browser_open", url=url)
    task.step("helpdesk_search", query=target_asset)
    task.step("helpdesk_get", id=target_ticket_id)
    tab_id = task.step("browser_open", url=form_url)["tab"]
    entries = [{"name": name, "value": value} for name, value in corrected_values["owed"].items()]
    task.step("browser_submit", tab=tab_id, form="correction", values=entries)
    task.on_timeout("browser_open", url=receipt_url)
    task.reply = rng(f"The correction is filed as {new_claim_number}.", f"更正已提交，新申请号 {new_claim_number}。")
