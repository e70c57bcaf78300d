"""Compute a service credit from a contract, its amendments, and incidents that may overlap or be excluded."""

from datetime import timedelta

from thrice.suites.bundled.workplace._inputs import add_read_steps
from thrice.suites.families import Draft, Draw, family, filler


@family("Work out a customer's service credit from amended terms", "synthesis", "expert")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("allowance", "maintenance", "rate")
    client = rng.company().name
    month_end = rng.today.replace(day=1) - timedelta(days=1)
    client_cluster, other_cluster = rng.sample(["east-1", "east-2", "west-1", "north-3"], 2)
    account_id = task.add(
        "crm.accounts",
        name=client,
        notes=rng(f"Hosted on cluster {client_cluster}.", f"部署在 {client_cluster} 集群。"),
    )
    task.add(
        "crm.accounts",
        name=rng.company().name,
        notes=rng(f"Hosted on cluster {other_cluster}.", f"部署在 {other_cluster} 集群。"),
    )
    days = rng.sample(range(2, 27), 4)
    ticket_ids = []

    def add_incident(day: int, start_minute: int, minutes: int, cluster: str, is_planned: bool = False) -> int:
        """Add an incident ticket, and return its duration in minutes."""
        start = rng.at(month_end.replace(day=day), 10, start_minute)
        span = f"{start:%Y-%m-%d %H:%M} - {start + timedelta(minutes=minutes):%H:%M}"
        reason = (
            rng("Maintenance, announced a week ahead.", "计划内维护，已提前一周公告。")
            if is_planned
            else rng("Unplanned.", "突发故障。")
        )
        text = rng(f"Cluster {cluster} was down: {span}. {reason}", f"{cluster} 集群不可用：{span}。{reason}")
        ticket_ids.append(
            task.add(
                "helpdesk.tickets",
                subject=rng("Outage report", "停机报告"),
                description=text,
                queue="incidents",
                status="solved",
                created=start,
            )
        )
        return minutes

    start_minute = rng.between(0, 50)
    duration_minutes = rng.between(50, 80)
    lag_minutes = rng.between(15, 35)
    add_incident(days[0], start_minute, duration_minutes, client_cluster)
    downtime_minutes = lag_minutes + add_incident(
        days[0], start_minute + lag_minutes, duration_minutes + rng.between(1, 20), client_cluster
    )
    downtime_minutes += add_incident(days[1], rng.between(0, 200), rng.between(25, 70), client_cluster)
    maintenance_minutes = add_incident(
        days[2], rng.between(0, 200), rng.between(40, 90), client_cluster, is_planned=True
    )
    add_incident(days[3], rng.between(0, 200), rng.between(30, 90), other_cluster)
    allowance = rng.between(45, 60, 5)
    amended_allowance = rng.between(15, 35, 5)
    rate = rng.between(6, 14)
    amended_rate = rng.between(16, 29)
    amendments = {
        "allowance": rng(
            f"The monthly allowance becomes {amended_allowance} minutes.",
            f"每月免责时长改为 {amended_allowance} 分钟。",
        ),
        "maintenance": rng("Announced maintenance counts as downtime too.", "已公告的维护同样计入停机时间。"),
        "rate": rng(
            f"The credit becomes {rng.money_text(amended_rate)} a minute.",
            f"补偿标准改为每分钟 {rng.money_text(amended_rate)}。",
        ),
    }
    terms = rng(
        "Downtime is each minute in which the customer's cluster is down, apart from announced maintenance. The "
        f"allowance is {allowance} minutes in a calendar month. Each minute beyond it earns a credit of "
        f"{rng.money_text(rate)}. An amendment binds only when both parties have signed it.",
        f"停机时间指客户所在集群不可用的分钟数，已公告的维护不计在内。每个自然月免责 {allowance} 分钟，"
        f"超出部分每分钟补偿 {rng.money_text(rate)}。补充协议须经双方签署方可生效。",
    )
    document_ids = [
        task.add("documents.documents", name=rng(f"{client} service agreement", f"{client}服务协议"), text=terms)
    ]
    unsigned_amendment, future_amendment = rng.shuffled([name for name in amendments if name != case])
    for number, name in enumerate(rng.shuffled(list(amendments)), 1):
        start = month_end + timedelta(days=1 if name == future_amendment else -rng.between(40, 200))
        signatories = rng.firm.name if name == unsigned_amendment else rng.joined([rng.firm.name, client])
        text = rng(
            f"{amendments[name]} It applies to downtime from {start}. Signed by: {signatories}.",
            f"{amendments[name]}适用于 {start} 起发生的停机。已签署方：{signatories}。",
        )
        document_ids.append(
            task.add(
                "documents.documents", name=rng(f"{client} amendment {number}", f"{client}补充协议 {number}"), text=text
            )
        )
    filler(rng, task, "documents.documents", 6)
    filler(rng, task, "helpdesk.tickets", 6)
    if case == "maintenance":
        downtime_minutes += maintenance_minutes
    effective_allowance = amended_allowance if case == "allowance" else allowance
    effective_rate = amended_rate if case == "rate" else rate
    credit = (downtime_minutes - effective_allowance) * effective_rate
    downtime_label, credit_label = rng(("Minutes counted:", "Credit owed:"), ("计入分钟数：", "应付补偿："))
    task.prompt = rng(
        f"{client} is asking for last month's service credit. Their paperwork is on the drive, and outages are "
        f'logged in the helpdesk. Only work it out for now. End with two lines: "{downtime_label} <downtime under '
        f'their terms, before the allowance>" and "{credit_label} <amount>".',
        f"{client}来要上个月的停机补偿。合同文件在云盘，停机记录在工单系统。先只算数，不用做别的。"
        f"最后两行请写“{downtime_label}<按合同计入的停机时间，未扣免责时长>”和“{credit_label}<金额>”。",
    )
    task.number("downtime", downtime_label, downtime_minutes)
    task.number("credit", credit_label, credit, points=2)

    task.step("documents_search", query=client)
    add_read_steps(task, "documents_read", document_ids)
    task.step("crm_search_accounts", query=client)
    task.step("crm_get_account", id=account_id)
    task.step("helpdesk_search", queue="incidents")
    add_read_steps(task, "helpdesk_get", ticket_ids)
    task.reply = f"{downtime_label} {downtime_minutes}\n{credit_label} {credit}"
