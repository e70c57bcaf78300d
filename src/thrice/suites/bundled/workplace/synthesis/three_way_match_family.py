"""Match a PDF invoice against the orders, the deliveries, the returns and a price change agreed by mail."""

from decimal import Decimal

from thrice.suites.bundled.workplace._inputs import add_read_steps, add_received_message
from thrice.suites.families import Draft, Draw, family, filler, pdf


@family("Pay the part of a PDF invoice that the records support", "synthesis", "expert")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("rise-agreed", "rise-refused", "rise-later")
    supplier = rng.company()
    invoice_number = rng.id("INV")
    buyer = rng.person()
    item_names = rng.shuffled(rng(["Hinge", "Bracket", "Castor", "Drawer rail"], ["合页", "支架", "脚轮", "抽屉滑轨"]))
    skus = []
    lines = []
    billed_amount = amount_due = Decimal()
    for role, name in zip(rng.shuffled(["short", "returned", "dearer", "plain"]), item_names, strict=True):
        sku = task.add("inventory.items", id=rng.id("SKU", 4), name=name)
        skus.append(sku)
        quantity = rng.between(40, 200, 10)
        price = Decimal(rng.between(300, 1800, 25)).scaleb(-2)
        received_count = quantity - (rng.between(5, 25) if role == "short" else 0)
        returned_count = rng.between(3, 15) if role == "returned" else 0
        order_id = task.add(
            "inventory.orders",
            id=rng.id("PO"),
            item=sku,
            supplier=supplier.name,
            quantity=quantity,
            received=received_count,
            total=quantity * price,
            status="shipped" if role == "short" else "received",
        )
        issued_count = rng.between(4, 18)
        task.add(
            "inventory.movements",
            item=sku,
            change=received_count,
            reason=rng(f"Delivery of {order_id}", f"{order_id} 到货"),
            time=rng.ago(9),
        )
        task.add(
            "inventory.movements",
            item=sku,
            change=-issued_count,
            reason=rng("Issued to the workshop", "车间领用"),
            time=rng.ago(5),
        )
        if returned_count:
            task.add(
                "inventory.movements",
                item=sku,
                change=-returned_count,
                reason=rng(f"Faulty, sent back: {order_id}", f"质量问题退回供应商：{order_id}"),
                time=rng.ago(7),
            )
        task.add("inventory.stock", item=sku, on_hand=received_count - returned_count - issued_count)
        invoiced_price = price + (Decimal(rng.between(50, 200, 25)).scaleb(-2) if role == "dearer" else 0)
        if role == "dearer":
            repriced_sku = sku
            requested_price = invoiced_price
            repriced_order_id = order_id
        lines.append(f"{order_id:<12}{sku:<12}{quantity:>6}{invoiced_price:>12}{quantity * invoiced_price:>14}")
        billed_amount += quantity * invoiced_price
        amount_due += (received_count - returned_count) * (invoiced_price if case == "rise-agreed" else price)
    header_lines = [supplier.domain.upper(), f"INVOICE {invoice_number}   {rng.day(-4)}   {rng.currency}", ""]
    columns = f"{'ORDER':<12}{'ITEM':<12}{'QTY':>6}{'PRICE':>12}{'AMOUNT':>14}"
    task.attachments["invoice.pdf"] = pdf([*header_lines, columns, *lines, "", f"TOTAL {billed_amount:>50}"])
    vendor_id = task.add("finance.vendors", name=supplier.name, bank_account=rng.id("ACC", 8))
    invoice_id = task.add(
        "finance.invoices", vendor=vendor_id, number=invoice_number, amount=billed_amount, currency=rng.currency
    )
    task.add(
        "finance.invoices", vendor=vendor_id, number=rng.id("INV"), amount=rng.money(900, 5000), currency=rng.currency
    )
    bank_account_id = task.add(
        "finance.accounts", name=rng("Operating", "日常结算户"), balance=90_000, currency=rng.currency
    )
    subject = rng(f"Price of {repriced_sku}", f"{repriced_sku} 调价")
    request = rng(
        f"We would like to charge {rng.money_text(requested_price)} each, starting with {repriced_order_id}.",
        f"我们希望从 {repriced_order_id} 这一单起，把单价调到 {rng.money_text(requested_price)}。",
    )
    decision_text = {
        "rise-agreed": rng(
            "I objected at first, but have now accepted it as they asked.", "我起初不同意，现在已经按他们的要求答应了。"
        ),
        "rise-refused": rng(
            "I was inclined to accept it, but in the end turned it down.", "我本来想答应，最后还是回绝了。"
        ),
        "rise-later": rng(
            "I have accepted it, starting with the order after that one.", "我答应了，不过从那一单的下一单才开始执行。"
        ),
    }[case]
    request_id = add_received_message(rng, task, rng.person(supplier), subject, request, 14)
    response_id = add_received_message(
        rng,
        task,
        buyer,
        f"Re: {subject}",
        decision_text + rng(f"\n{buyer.name}, Purchasing", f"\n采购部 {buyer.name}"),
        12,
        in_reply_to=request_id,
    )
    filler(rng, task, "mail.messages", 8)
    task.prompt = rng(
        "Check the attached invoice, and make one payment for the part that we really owe. We pay only for goods "
        "that arrived and were not sent back, at the order's price unless Purchasing has accepted another for that "
        "order by mail. Leave the rest open; I will talk to the supplier.",
        "请核对附件里的发票，把我们确实该付的部分一笔付掉。只为已到货且没有退回的货付款，单价以订单为准，"
        "除非采购部在邮件里同意这一单改价。余款先挂着，我去和供应商谈。",
    )
    task.created("paid", "finance.transactions", invoice=invoice_id, amount=-amount_due)
    task.allow("finance.invoices", "updated", only=["paid"], id=invoice_id)
    task.allow("finance.accounts", id=bank_account_id)

    task.step("inventory_search_orders")
    for sku in skus:
        task.step("inventory_history", item=sku)
    task.step("mail_search", query=repriced_sku)
    add_read_steps(task, "mail_get", [request_id, response_id])
    task.step("finance_search_invoices", query=invoice_number)
    task.step("finance_balances")
    task.step("finance_pay", invoice=invoice_id, account=bank_account_id, amount=amount_due)
    task.reply = rng(f"I paid {rng.money_text(amount_due)}.", f"已付 {rng.money_text(amount_due)}。")
