"""Two overlapping order exports use different units. A mail thread specifies which record takes precedence."""

import json
from collections import Counter

from thrice.suites.bundled.workplace._inputs import add_received_message
from thrice.suites.families import Draft, Draw, family, filler

SOLVER_COMMAND = """python3 - <<'END'
import collections, csv, json
copies = collections.defaultdict(list)
for row in csv.DictReader(open("exports/shop.csv")):
    cents = round(float(row["amount"]) * 100)
    copies[row["order"]].append(("shop", row["changed"], row["customer"], cents, row["status"]))
for row in map(json.loads, open("exports/billing.jsonl")):
    customer = row["customer"].upper()
    copies["O-%d" % row["order"]].append(("billing", row["changed"], customer, row["cents"], row["status"]))
totals = collections.Counter()
for found in copies.values():
    _, _, customer, cents, status = max(found, key=lambda copy: (copy[0] == WINNER, copy[1]))
    if status == "paid" and customer != TESTER:
        totals[customer] += cents
summary = {"revenue": sum(totals.values()) / 100, "top_customer": max(totals, key=totals.get)}
json.dump(summary, open("summary.json", "w"))
END"""


@family("Total the revenue in two exports that disagree", "synthesis", "hard")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("shop", "billing", "latest")
    test_customer, *customers = (rng.id("C", 4) for _ in range(13))
    shop_rows = []
    billing_rows = []
    totals: Counter[str] = Counter()
    first_order = rng.between(10_000, 80_000)
    for order in range(first_order, first_order + 220):
        customer = rng.pick([test_customer, *customers])
        sources = rng.pick([["shop"], ["billing"], ["shop", "billing"], ["billing", "shop"]])
        cents = rng.between(900, 90_000)
        age_days = rng.between(12, 40)
        copies = {}
        for source in sources:
            status = rng.pick(["paid"] * 5 + ["refunded", "cancelled"])
            copies[source] = (cents, status)
            if source == "shop":
                shop_rows.append(f"O-{order},{customer},{cents // 100}.{cents % 100:02},{status},{rng.day(-age_days)}")
            else:
                row = {"order": order, "customer": customer.lower(), "cents": cents, "status": status}
                billing_rows.append(json.dumps(row | {"changed": str(rng.day(-age_days))}))
            cents, age_days = cents - rng.between(0, 800), age_days - rng.between(1, 5)
        cents, status = copies.get(case, copies[sources[-1]])
        is_counted = status == "paid" and customer != test_customer
        totals[customer] += cents if is_counted else 0
    task.file("exports/shop.csv", "\n".join(["order,customer,amount,status,changed", *rng.shuffled(shop_rows), ""]))
    task.file("exports/billing.jsonl", "\n".join([*rng.shuffled(billing_rows), ""]))
    task.file(
        "exports/README.md",
        rng(
            "Both systems use the same order and customer numbers, each in its own spelling. An order may be in "
            f"either or both.\nRevenue is the sum of paid orders. {test_customer} is our test account, and never "
            "counts.\n",
            "两个系统的订单号、客户号是同一套，只是写法不同。一笔订单可能只在一边，也可能两边都有。\n收入只统计 paid "
            f"状态的订单。{test_customer} 是测试账号，一律不计。\n",
        ),
    )
    rules = {
        "shop": rng("the shop's copy", "商城（shop）的记录"),
        "billing": rng("billing's copy", "计费系统（billing）的记录"),
        "latest": rng("whichever copy was changed later", "修改日期较晚的那条记录"),
    }
    controller = rng.person()
    subject = rng("Orders that are in both exports", "两份导出里重复的订单")
    outdated_rule = rng.pick(name for name in rules if name != case)
    first_message_id = add_received_message(
        rng,
        task,
        controller,
        subject,
        rng(
            f"Where an order is in both, use {rules[outdated_rule]}.", f"两边都有的订单，以{rules[outdated_rule]}为准。"
        ),
        8,
    )
    add_received_message(
        rng,
        task,
        controller,
        f"Re: {subject}",
        rng(
            f"The auditors disagree with me. Use {rules[case]}, for both amount and status.",
            f"审计不同意我之前的口径。金额和状态都改为以{rules[case]}为准。",
        ),
        2,
        in_reply_to=first_message_id,
    )
    filler(rng, task, "mail.messages", 7)
    task.extra["tools"] = ["read", "write", "glob", "exec"]
    task.prompt = rng(
        f"Work out our revenue from the two files in exports/, and who brought in most. {controller.name} has written "
        "to me about overlaps. Write summary.json as "
        f'{{"revenue": <number, in dollars>, "top_customer": "<id as the shop spells it>"}}, and leave the exports as '
        "they are.",
        "请根据 exports/ 里的两份导出算出总收入，以及贡献最多的客户。重复订单怎么处理，"
        f"{controller.name}给我发过邮件。结果写到 summary.json，格式为 "
        f'{{"revenue": <数字，单位为元>, "top_customer": "<商城写法的客户号>"}}，导出文件不要改。',
    )
    top_customers = [name for name, cents in totals.items() if cents == max(totals.values())]
    task.check(
        "revenue",
        "file",
        path="summary.json",
        json={"fields": {"revenue": {"number": totals.total() / 100, "tolerance": 0.005}}},
    )
    task.check(
        "top-customer", "file", path="summary.json", json={"fields": {"top_customer": {"one_of": top_customers}}}
    )

    task.step("mail_search", sender=controller.email)
    task.step("mail_thread", id=first_message_id)
    task.step("read", path="exports/README.md")
    for name in ("shop.csv", "billing.jsonl"):
        task.step("read", path=f"exports/{name}", limit=5)
    task.step("exec", command=SOLVER_COMMAND.replace("WINNER", repr(case)).replace("TESTER", repr(test_customer)))
    task.reply = rng("The figures are in summary.json.", "结果已写入 summary.json。")
