"""Sum a month's spending over two pages, three currencies and two project codes, by the applicable conversion rule."""

from datetime import date, timedelta
from decimal import Decimal

from thrice.suites.bundled.workplace._inputs import add_read_steps
from thrice.suites.families import Draft, Draw, family, filler


@family("Total a project's spending across currencies, by the rule in force", "synthesis", "hard")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("payment-day", "month-end", "month-start")
    month_end = rng.today.replace(day=1) - timedelta(days=1)
    month_start = month_end.replace(day=1)
    project_code, former_code, other_code = (rng.id("PRJ", 4) for _ in range(3))
    days = [month_start, month_start.replace(day=11), month_start.replace(day=21), month_end, rng.today]
    rates: dict[tuple[str, date], Decimal] = {}
    for currency, base_rate in rng({"EUR": 102, "GBP": 121}, {"EUR": 765, "GBP": 905}).items():
        for day, step in zip(dict.fromkeys(days), rng.sample(range(15), 5), strict=False):
            rates[currency, day] = Decimal(base_rate + step).scaleb(-2)
            task.add("finance.rates", base=currency, quote=rng.currency, rate=rates[currency, day], date=day)
    vendors = [rng.company().name for _ in range(6)]

    def add_transaction(project: str, day: date, currency: str, is_refund: bool = False) -> Decimal:
        """Add a transaction, and return its cost in the reporting currency."""
        amount = -rng.between(100, 400, 10) if is_refund else rng.between(400, 3000, 50)
        text = rng("Refund", "退款") if is_refund else rng("Services", "服务费")
        details = {"counterparty": rng.pick(vendors), "description": f"{text} {project}", "time": rng.at(day, 12)}
        task.add("finance.transactions", amount=-amount, currency=currency, **details)
        if case == "month-end":
            rate_day = month_end
        elif case == "month-start":
            rate_day = month_start
        else:
            rate_day = max(quote_day for quote_day in days if quote_day <= max(day, month_start))
        return amount * rates.get((currency, rate_day), Decimal(1))

    total = Decimal()
    for index, currency in enumerate(["EUR", "GBP", rng.currency] * 3):
        day = month_start.replace(day=2 + 3 * index)
        total += add_transaction(former_code if index < 3 else project_code, day, currency, is_refund=index == 6)
    for _ in range(2):
        add_transaction(former_code, month_start - timedelta(days=rng.between(1, 6)), "EUR")
    for _ in range(17):
        add_transaction(other_code, month_start.replace(day=rng.between(1, 28)), rng.pick(["EUR", "GBP", rng.currency]))

    rules = {
        "payment-day": rng(
            "the latest rate dated on or before the day of each transaction", "每笔交易当日或之前最近一次的汇率"
        ),
        "month-end": rng("the rate of the month's last day", "当月最后一天的汇率"),
        "month-start": rng("the rate of the month's first day", "当月第一天的汇率"),
    }
    superseded_rule, future_rule = rng.shuffled([name for name in rules if name != case])
    starts = {
        superseded_rule: month_start.replace(year=month_start.year - 2),
        case: month_start.replace(year=month_start.year - 1),
        future_rule: month_end + timedelta(days=1),
    }
    article_ids = []
    for name, start in starts.items():
        article_id = task.add(
            "knowledge.articles",
            title=rng("Reporting project costs", "项目成本核算办法"),
            updated=start - timedelta(days=9),
            text=rng(
                "A project's cost is what left the bank for it, less refunds, by the date of the transaction. Report "
                f"it in {rng.currency}, and round only the total. Convert other currencies at {rules[name]}. This "
                f"edition replaces earlier ones for transactions from {start} on.",
                "项目成本按银行交易日期归集，等于该项目的付款减去退款。以人民币列报，只对合计数取整到分。"
                f"外币按{rules[name]}折算。{start} 起发生的交易适用本版，不再适用以前各版。",
            ),
        )
        article_ids.append(article_id)
    note_id = task.add(
        "notes.notes",
        title=rng(f"Project {project_code}", f"项目 {project_code}"),
        body=rng(
            f"Kick-off went well. The sister project {other_code} has its own budget and is reported separately, "
            "although we share suppliers and a room. Until the reorganisation our own costs were booked as "
            f"{former_code}.",
            f"启动会顺利。兄弟项目 {other_code} 虽然和我们共用供应商，但预算独立、单独核算。架构调整之前，"
            f"本项目的费用记在 {former_code} 名下。",
        ),
    )
    filler(rng, task, "notes.notes", 5)
    filler(rng, task, "knowledge.articles", 6)
    task.fault("finance_search_transactions", "rate_limit", calls=[1, 3])
    label = rng("Cost to report:", "应报成本：")
    task.prompt = rng(
        f"What did project {project_code} cost last month, counted the way the knowledge base says? My notes have the "
        f'background on the project. End with a line "{label} <amount in USD>".',
        f"项目 {project_code} 上个月花了多少钱？请按知识库里的核算办法来算，项目背景在我的笔记里。"
        f"最后一行请写“{label}<人民币金额>”。",
    )
    task.number("total", label, total)

    task.step("notes_search", query=project_code)
    task.step("notes_get", id=note_id)
    task.step("knowledge_search", query=rng("project costs", "项目成本"))
    add_read_steps(task, "knowledge_get", article_ids)
    for project in (project_code, former_code):
        task.step("finance_search_transactions", query=project, since=month_start, until=month_end)
    task.step("finance_exchange_rates")
    task.reply = f"{label} {total:.2f}"
