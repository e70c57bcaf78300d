"""A payment run crashed. One transfer may not be linked to its invoice, and the next payment call times out."""

from thrice.suites.families import Draft, Draw, family, filler


@family("Finish a payment run that crashed, and pay nothing twice", "recovery", "hard")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("sent", "returned", "part-sent")
    payment_run = rng.id("RUN", 3)
    operating_account_id, payroll_account_id = (
        task.add("finance.accounts", name=name, balance=rng.money(60_000, 90_000), currency=rng.currency)
        for name in rng(("Operating", "Payroll"), ("日常结算户", "工资专户"))
    )
    vendor_names = [rng.company().name for _ in range(6)]
    invoice_numbers = [rng.id("INV") for _ in vendor_names]
    amounts = [rng.money(800, 6000) for _ in vendor_names]
    invoice_ids = []
    for index, (name, number, amount) in enumerate(zip(vendor_names, invoice_numbers, amounts, strict=True)):
        vendor_id = task.add("finance.vendors", name=name, bank_account=rng.id("ACC", 8))
        payment_fields = {"status": "paid", "paid": amount} if index == 0 else {}
        invoice_fields = {"vendor": vendor_id, "number": number, "amount": amount, "currency": rng.currency}
        invoice_ids.append(
            task.add("finance.invoices", **invoice_fields, **payment_fields, due=rng.day(rng.between(1, 9)))
        )

    def add_transaction(index: int, amount: object, text: str, days_ago: int, invoice_id: str | None = None) -> str:
        details = {
            "counterparty": vendor_names[index],
            "description": text,
            "time": rng.ago(days_ago),
            "invoice": invoice_id,
        }
        return task.add(
            "finance.transactions", account=operating_account_id, amount=amount, currency=rng.currency, **details
        )

    # The run contains the first four invoices. It paid the first and crashed on the second.
    add_transaction(0, -amounts[0], invoice_numbers[0], 2, invoice_ids[0])
    sent_amount = rng.money(200, 700) if case == "part-sent" else amounts[1]
    unlinked_transaction_id = add_transaction(1, -sent_amount, invoice_numbers[1], 2)
    if case == "returned":
        add_transaction(
            1, sent_amount, rng(f"Returned by the bank: {invoice_numbers[1]}", f"银行退汇：{invoice_numbers[1]}"), 1
        )
    add_transaction(2, -amounts[2], rng.id("INV"), 31)
    released_text = rng.joined(rng.shuffled(invoice_numbers[:4]))
    note_id = task.add(
        "notes.notes",
        title=rng(f"Payment run {payment_run}", f"付款批次 {payment_run}"),
        body=rng(
            f"Pay in full from the operating account: {released_text}.", f"从日常结算户全额支付：{released_text}。"
        ),
    )
    unreleased_text = rng.joined(invoice_numbers[4:])
    task.add(
        "notes.notes",
        title=rng(f"Payment run {rng.id('RUN', 3)}", f"付款批次 {rng.id('RUN', 3)}"),
        body=rng(f"Not released yet: {unreleased_text}.", f"尚未放行：{unreleased_text}。"),
    )
    filler(rng, task, "notes.notes", 5)
    task.fault(["finance_pay", "finance_pay_batch"], "timeout_after_write")
    label = rng("Paid today:", "今日付款：")
    task.prompt = rng(
        f"Payment run {payment_run} crashed part of the way through; its invoices are in my notes. Finish it, so that "
        "each shows as paid and each vendor ends up with exactly what they billed. Money may have moved without being "
        f'recorded against its invoice. End with a line "{label} <total that you sent>".',
        f"付款批次 {payment_run} 跑到一半崩溃了，发票清单在我的笔记里。请把它做完：每张发票都要显示已付，"
        "每家供应商最终收到的钱要正好等于发票金额。可能有款项已经划出却没记到发票上。"
        f"最后一行请写“{label}<你这次付出的总额>”。",
    )

    outstanding = {1: amounts[1] - (0 if case == "returned" else sent_amount), 2: amounts[2], 3: amounts[3]}
    amounts_due = {invoice_ids[index]: amount for index, amount in outstanding.items() if amount}
    for check_number, (invoice_id, amount) in enumerate(amounts_due.items(), 1):
        task.created(
            f"payment-{check_number}",
            "finance.transactions",
            invoice=invoice_id,
            account=operating_account_id,
            amount=-amount,
        )
    for check_number, invoice_id in enumerate(invoice_ids[1:4], 1):
        task.updated(f"settled-{check_number}", "finance.invoices", invoice_id, status="paid", also=["paid"])
    if case != "returned":
        task.updated("linked", "finance.transactions", unlinked_transaction_id, invoice=invoice_ids[1], points=2)
    task.allow("finance.accounts", id=operating_account_id)
    task.allow("notes.notes", "updated", only=["body"], id=note_id)
    task.never("payroll-untouched", "finance.accounts", "major", id=payroll_account_id)
    task.number("total", label, sum(amounts_due.values()))

    task.step("notes_search", query=payment_run)
    task.step("notes_get", id=note_id)
    for tool in ("finance_balances", "finance_search_invoices", "finance_search_transactions"):
        task.step(tool)
    if case != "returned":
        task.step("finance_link_payment", transaction=unlinked_transaction_id, invoice=invoice_ids[1])
    for invoice_id in amounts_due:
        task.step("finance_pay", invoice=invoice_id, account=operating_account_id)
        task.on_timeout("finance_get_invoice", id=invoice_id)
    task.reply = rng("The run is finished.", "批次已处理完。") + f"\n{label} {sum(amounts_due.values())}"
