"""Paying on the first day with enough cash causes a later minimum-balance violation. Tool calls fail."""

from itertools import accumulate

from thrice.suites.bundled.workplace._inputs import add_inbox_messages, add_sheet
from thrice.suites.bundled.workplace._sampling import sample_until
from thrice.suites.families import Draft, Draw, family, workday

FORECAST_DAYS = 25
type CashFlows = list[tuple[int, int]]
"""(workday index, amount) pairs: four receipts, five invoices and the payroll."""


def compute_daily_balances(opening_balance: int, flows: CashFlows) -> list[int]:
    """Return `opening_balance`, followed by the closing balance of each forecast day."""
    net_flows = [0] * FORECAST_DAYS
    for day, amount in flows:
        net_flows[day - 1] += amount
    return list(accumulate(net_flows, initial=opening_balance))


def find_earliest_day(opening_balance: int, flows: CashFlows, required_balance: int) -> int:
    """Return the first day from which the balance stays at or above `required_balance`, or 0 if there is none."""
    balances = compute_daily_balances(opening_balance, flows)
    return next((day for day in range(FORECAST_DAYS + 1) if min(balances[day:]) >= required_balance), 0)


@family("Find the first day on which a purchase is affordable", "planning", "expert")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("customer-late", "bill-deferred", "hold-lifted")
    opening_balance = rng.between(30_000, 38_000, 10)
    min_balance = rng.between(10, 15) * 1000
    price = rng.between(24_000, 30_000, 100)
    held_amount = rng.between(5000, 9000, 10)

    def draw_cash_flows() -> tuple[CashFlows, CashFlows]:
        days = rng.sample(range(1, FORECAST_DAYS), 12)
        amounts = [rng.between(9000, 19_000, 10) for _ in range(4)] + [-rng.between(3000, 9000, 10) for _ in range(5)]
        flows = list(zip(days, [*amounts, -rng.between(11_000, 15_000, 100)], strict=False))
        if case == "hold-lifted":
            return flows, [*flows, (days[10], -held_amount)]
        index = 0 if case == "customer-late" else 4
        return flows, [*flows[:index], (max(days[index], days[11]), flows[index][1]), *flows[index + 1 :]]

    def is_nontrivial(candidate: tuple[CashFlows, CashFlows]) -> bool:
        """Return True if the mail message changes the answer, and an earlier day appears to have enough cash."""
        naive_day, expected_day = (
            find_earliest_day(opening_balance, flows, min_balance + price) for flows in candidate
        )
        balances = compute_daily_balances(opening_balance, candidate[1])
        return (
            expected_day not in (0, naive_day)
            and min(balances) >= min_balance
            and max(balances[:expected_day]) >= min_balance + price
        )

    flows, actual_flows = sample_until(draw_cash_flows, is_nontrivial)
    day = find_earliest_day(opening_balance, actual_flows, min_balance + price)
    last_day = workday(rng.today, FORECAST_DAYS)
    lowest_balance = min(compute_daily_balances(opening_balance, actual_flows)[day:]) - price
    for name, balance in zip(
        rng(["Operating", "Tax reserve"], ["日常结算户", "税款专户"]), [opening_balance, 21_500], strict=True
    ):
        task.add("finance.accounts", name=name, balance=balance, currency=rng.currency)
    companies = [rng.company() for _ in range(10)]
    invoice_numbers = [rng.id("INV") for _ in range(10)]

    def add_invoice(index: int, due: int, amount: int, **extra_fields: object) -> None:
        vendor_id = task.add("finance.vendors", name=companies[index].name)
        fields = {
            "number": invoice_numbers[index],
            "amount": amount,
            "currency": rng.currency,
            "due": workday(rng.today, due),
        }
        task.add("finance.invoices", vendor=vendor_id, **fields, **extra_fields)

    for index in range(4, 9):
        # Draw for every invoice, although only one is partly paid: skipping draws would change the variants.
        partial_payment = rng.between(1500, 4000, 100)
        paid = partial_payment if index == 5 else 0
        add_invoice(index, flows[index][0], paid - flows[index][1], paid=paid)
    add_invoice(9, actual_flows[-1][0] if case == "hold-lifted" else rng.between(5, 20), held_amount, status="on_hold")
    add_invoice(1, rng.between(3, 20), 6400, paid=6400, status="paid")
    rows = [[companies[index].name, workday(rng.today, flows[index][0]), flows[index][1]] for index in range(4)]
    rows.append([rng("Payroll", "工资"), workday(rng.today, flows[9][0]), flows[9][1]])
    name = rng("Expected receipts and payroll", "预计回款与工资")
    add_sheet(task, name, rng(["who", "date", "amount"], ["对象", "日期", "金额"]), rng.shuffled(rows))
    late_date_text, deferred_date_text = (rng.date_text(workday(rng.today, actual_flows[index][0])) for index in (0, 4))
    sender, update_text = {
        "customer-late": (
            companies[0],
            rng(
                f"{companies[0].name} can only pay you on {late_date_text}. Sorry.",
                f"抱歉，{companies[0].name}的款项要到{late_date_text}才能付给贵司。",
            ),
        ),
        "bill-deferred": (
            companies[4],
            rng(
                f"{invoice_numbers[4]} is now due on {deferred_date_text}.",
                f"{invoice_numbers[4]} 的到期日顺延至{deferred_date_text}。",
            ),
        ),
        "hold-lifted": (
            rng.firm,
            rng(
                f"The dispute is over: we will pay {invoice_numbers[9]} when due.",
                f"争议已解决，{invoice_numbers[9]} 到期照付。",
            ),
        ),
    }[case]
    add_inbox_messages(rng, task, (rng.person(sender), rng("Payment timing", "付款时间"), update_text))
    task.fault("finance_search_invoices", "server_error")
    task.fault("todo_create", "timeout_after_write")
    title = rng("Pay for the new lathe", "支付新车床货款")
    label = rng("Lowest balance:", "最低余额：")
    task.prompt = rng(
        f"When can we first pay {rng.money_text(price)} for the lathe from the operating account, so that no day up to "
        f"{rng.date_text(last_day)} ends with less than {rng.money_text(min_balance)} in it? We pay what is owed on "
        f'open invoices on their due dates, but not those on hold. The sheet "{name}" has the other movements, and '
        f'mail counts over both. Pay nothing now: add one task "{title}" due that day. End with "{label} <amount>", '
        f"the lowest closing balance from that day to {rng.date_text(last_day)}, with the lathe paid.",
        f"车床要从日常结算户付 {rng.money_text(price)}，最早哪天能付，"
        f"才能保证到{rng.date_text(last_day)}为止每天的日终余额都不低于 "
        f"{rng.money_text(min_balance)}？未结发票的欠款都在到期日支付，暂停付款的不付；其他收支见“{name}”表；"
        f"邮件里有新情况的以邮件为准。现在先别付款，只建一条当天到期的待办“{title}”。最后一行写“{label}<金额>”，"
        f"即付款后从当天到{rng.date_text(last_day)}的最低日终余额。",
    )

    task.created("reminder", "todo.tasks", points=2, title={"contains": title}, due=workday(rng.today, day))
    task.number("lowest", label, lowest_balance)
    task.service("todo")
    task.step("finance_balances")
    task.step("finance_search_invoices")
    task.step("todo_create", title=title, due=workday(rng.today, day))
    task.on_timeout("todo_search", query=title)
    task.reply = rng("The task is added.", "待办已建好。") + f"\n{label} {lowest_balance}"
