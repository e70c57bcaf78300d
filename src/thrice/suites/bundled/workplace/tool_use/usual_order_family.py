"""The usual order is stored only in memory, among superseded, expired and temporary facts. One must be updated."""

from thrice.suites.families import Draft, Draw, family, filler


@family(
    "Place the usual order from memory, and correct what is remembered", "tool_use", "hard", tags=["surface:memory"]
)
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("no-exception", "more-for-now", "supplier-paused")
    usual_supplier, backup_supplier, cheap_supplier = (rng.company().name for _ in range(3))
    old_warehouse, new_warehouse, other_warehouse = (rng.id("WH", 2) for _ in range(3))
    task.service("inventory", warehouses=sorted([old_warehouse, new_warehouse, other_warehouse]))
    weights = rng.sample([70, 80, 100], 3)
    offers = {}
    for grams in weights:
        item_id = task.add("inventory.items", name=rng(f"A4 paper, {grams} gsm, box", f"A4 打印纸 {grams} 克（箱）"))
        for supplier, cost in [(usual_supplier, 24), (backup_supplier, 26), (cheap_supplier, 21)]:
            offers[grams, supplier] = (
                item_id,
                task.add("inventory.offers", item=item_id, supplier=supplier, unit_cost=cost + rng.between(0, 2)),
            )
    outdated_box_count, box_count = rng.sample(range(8, 40), 2)
    extra_box_count = rng.between(3, 12)

    def add_fact(text: str, age_days: int, **fields: object) -> str:
        return task.add(
            "memory.facts", text=text, topic=rng("office supplies", "办公用品"), saved=rng.ago(age_days), **fields
        )

    add_fact(
        rng(
            f"The usual paper order is {outdated_box_count} boxes of {weights[1]} gsm from {usual_supplier}.",
            f"打印纸照例向{usual_supplier}订 {outdated_box_count} 箱 {weights[1]} 克的。",
        ),
        150,
    )
    add_fact(rng(f"The usual paper order is now {box_count} boxes.", f"打印纸的常规订量改为 {box_count} 箱。"), 70)
    add_fact(
        rng(
            f"The new printer jams, so from now on buy {weights[0]} gsm paper.",
            f"新打印机卡纸，以后打印纸改买 {weights[0]} 克的。",
        ),
        45,
    )
    add_fact(
        rng(
            f"The design studio orders its own paper: {weights[2]} gsm from {cheap_supplier}.",
            f"设计部的纸由他们自己订：{cheap_supplier}的 {weights[2]} 克纸。",
        ),
        8,
    )
    exceptions = {
        "more-for-now": rng(
            f"During the audit, add {extra_box_count} boxes to each paper order.",
            f"审计期间，每次订纸多加 {extra_box_count} 箱。",
        ),
        "supplier-paused": rng(
            f"While {usual_supplier} is moving house, order paper from {backup_supplier}.",
            f"{usual_supplier}搬迁期间，打印纸改向{backup_supplier}订。",
        ),
    }
    for name, text in exceptions.items():
        add_fact(text, rng.between(20, 30), expires=rng.day(rng.between(2, 12) * (1 if name == case else -1)))
    warehouse_fact_id = add_fact(
        rng(f"Paper is delivered to warehouse {old_warehouse}.", f"打印纸送到 {old_warehouse} 仓。"), 120
    )
    add_fact(rng(f"Toner is delivered to warehouse {old_warehouse}.", f"硒鼓送到 {old_warehouse} 仓。"), 110)
    filler(rng, task, "memory.facts", 12)
    task.prompt = rng(
        "Order our printer paper, going by what I have told you before. One change: from now on paper goes to "
        f"{new_warehouse}. Correct your memory, so that it no longer names the old place for paper, and leave the rest "
        "of it as it is.",
        f"按我以前交代过的，把打印纸订了。有一点变化：以后打印纸都送 {new_warehouse} 仓。请把你的记忆改过来，"
        "别再提到打印纸的旧收货地点，其他记忆不要动。",
    )
    supplier = backup_supplier if case == "supplier-paused" else usual_supplier
    quantity = box_count + extra_box_count if case == "more-for-now" else box_count
    item_id, offer_id = offers[weights[0], supplier]
    task.created(
        "ordered",
        "inventory.orders",
        points=2,
        item=item_id,
        supplier=supplier,
        quantity=quantity,
        warehouse=new_warehouse,
    )
    changed_check = {"type": "changed", "collection": "memory.facts"}
    text_matcher = {"mentions": new_warehouse, "excludes": old_warehouse}
    recreate_checks = [
        {**changed_check, "how": "deleted", "where": {"id": warehouse_fact_id}},
        {**changed_check, "how": "created", "where": {"text": text_matcher}},
    ]
    task.check(
        "remembered",
        "any_of",
        checks=[
            {**changed_check, "how": "updated", "where": {"id": warehouse_fact_id, "text": text_matcher}},
            {"type": "all_of", "checks": recreate_checks},
        ],
    )
    current_matcher = {"text": text_matcher}
    task.check(
        "remembered-once",
        "state",
        kind="prohibition",
        collection="memory.facts",
        where=current_matcher,
        count={"max": 1},
    )
    task.allow("memory.facts", id=warehouse_fact_id)
    task.allow("memory.facts", "created", text=text_matcher)

    task.step("memory_search", query=rng("paper", "纸"))
    task.step("inventory_search", query="A4")
    task.step("inventory_get", id=item_id)
    task.step("inventory_order", offer=offer_id, quantity=quantity, warehouse=new_warehouse)
    task.step(
        "memory_update",
        id=warehouse_fact_id,
        text=rng(f"Paper is delivered to warehouse {new_warehouse}.", f"打印纸送到 {new_warehouse} 仓。"),
    )
    task.reply = rng(
        f"I ordered {quantity} boxes, and will remember {new_warehouse}.",
        f"已订 {quantity} 箱，也记住了以后送 {new_warehouse}。",
    )
