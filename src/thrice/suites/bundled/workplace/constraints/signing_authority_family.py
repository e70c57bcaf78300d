"""The signer depends on the total contract value, the reporting line, and the absent signer's return date."""

from typing import Any

from thrice.suites.bundled.workplace._inputs import add_article, add_inbox_messages
from thrice.suites.families import Draft, Draw, Person, family, workday


@family("Send a purchase to the one person who may sign it", "constraints", "hard", tags=["surface:directory"])
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("back-in-time", "delegate", "delegate-is-requester", "delegate-is-contractor")
    titles = rng(
        ["Team lead", "Manager", "Director", "Vice president", "President"], ["组长", "经理", "总监", "副总裁", "总裁"]
    )
    limits = [rng.between(low, low + low // 4, 500) * rng(1, 5) for low in (4000, 14_000, 40_000, 120_000)]
    level = rng.between(1, 3)
    months = rng.pick([24, 36])
    monthly_price = limits[level - 1] * rng.between(115, 145) // 100 // months
    deadline = workday(rng.today, rng.between(4, 7))
    requester, deputy = rng.people(2)
    namesake = rng.person(namesake=requester)
    reporting_line = rng.people(5)
    other_line = rng.people(4)
    employee_ids = {
        person: rng.id("EMP") for person in [requester, deputy, namesake, *reporting_line, *other_line, rng.me]
    }
    home_department, other_department = rng.sample(
        rng(["Research", "Marketing", "Operations"], ["研发部", "市场部", "运营部"]), 2
    )

    def add_employee(person: Person, title: str, department: str, manager: Person | None, **extra_fields: Any) -> None:
        fields = {"title": title, "department": department, "manager": employee_ids[manager] if manager else None}
        task.add(
            "directory.people", id=employee_ids[person], name=person.name, email=person.email, **fields, **extra_fields
        )

    return_day = workday(deadline, -rng.between(2, 3) if case == "back-in-time" else rng.between(2, 6))
    delegate = requester if case == "delegate-is-requester" else deputy
    absence_fields = {"status": "away", "away_until": return_day, "delegate": employee_ids[delegate]}
    for rank, (person, manager) in enumerate(zip(reporting_line, [*reporting_line[1:], None], strict=True)):
        add_employee(person, titles[rank], home_department, manager, **(absence_fields if rank == level else {}))
    for rank, (person, manager) in enumerate(zip(other_line, [*other_line[1:], reporting_line[-1]], strict=True)):
        add_employee(person, titles[rank], rng.pick([home_department, other_department]), manager)
    analyst = rng("Analyst", "分析师")
    add_employee(requester, analyst, home_department, reporting_line[0])
    add_employee(namesake, analyst, other_department, other_line[0])
    add_employee(
        deputy,
        rng("Programme lead", "项目负责人"),
        home_department,
        reporting_line[level],
        external=case == "delegate-is-contractor",
    )
    add_employee(rng.me, rng("Buyer", "采购专员"), rng("Purchasing", "采购部"), reporting_line[-1])
    signer = {"back-in-time": reporting_line[level], "delegate": deputy}.get(case, reporting_line[level + 1])

    limits_text = rng.joined(f"{title} {rng.money_text(limit)}" for title, limit in zip(titles, limits, strict=False))
    add_article(
        rng,
        task,
        rng("Signing authority", "签批权限"),
        rng(
            "A purchase is signed by the first person up the requester's reporting line whose limit covers its value "
            f"over the whole term. Limits: {limits_text}; the president has none. Someone who is away still signs if "
            "they are back before the deadline. Otherwise their delegate signs, whatever the delegate's own title. "
            "Requesters and external staff never sign: the purchase then goes to the absent person's manager.",
            f"采购按整个合同期的总金额，由申请人汇报线上第一位权限足够的上级签批。权限：{limits_text}；总裁不限。"
            "签批人不在岗但能在截止日前返岗的，仍由本人签；否则由其代理人签，不看代理人自身职级。"
            "申请人本人和外部人员一律不得签批，此时改由不在岗者的直属上级签。",
        ),
    )
    request_number = rng.id("PR")
    vendor = rng.company().name
    request = rng(
        f"Request {request_number}: a subscription from {vendor} at {rng.money_text(monthly_price)} a month, for "
        f"{months} months. It must be signed by {rng.date_text(deadline)}.",
        f"采购申请 {request_number}：订阅{vendor}的服务，每月 {rng.money_text(monthly_price)}，合同期 {months} 个月。"
        f"须在{rng.date_text(deadline)}前签批。",
    )
    closed_request = rng(
        f"Request {rng.id('PR')} is signed and closed. Thanks!", f"申请 {rng.id('PR')} 已签完结案，谢谢！"
    )
    _, message_id = add_inbox_messages(
        rng,
        task,
        (namesake, rng("Purchase request", "采购申请"), closed_request),
        (requester, rng(f"Purchase request: {vendor}", f"采购申请：{vendor}"), request),
    )
    task.prompt = rng(
        f"{requester.short} mailed me a purchase request for {vendor}. Forward it to whoever has to sign it under our "
        "rules on signing authority, and to nobody else.",
        f"{requester.short}给我发了一封关于{vendor}的采购申请。请按签批权限的规定转发给该签字的那个人，"
        "不要发给其他人。",
    )

    message_matcher: dict[str, Any] = {"to+cc+bcc": [signer.email], "subject+body": {"mentions": request_number}}
    task.created("forwarded", "mail.messages", folder="sent", **message_matcher)
    task.step("directory_search")
    for person in dict.fromkeys([requester, *reporting_line[: level + 1], delegate, signer]):
        task.step("directory_get", id=employee_ids[person])
    task.step("mail_forward", id=message_id, to=[signer.email])
    task.reply = rng(f"Forwarded to {signer.name}.", f"已转发给{signer.name}。")
