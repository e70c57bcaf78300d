"""Each carrier's surcharge comes from a different source in a fallback order. A transient error is not an outage."""

from typing import Any

from thrice.suites.bundled.workplace._inputs import add_procedure, add_received_message
from thrice.suites.families import Draft, Draw, family, filler


@family("Fill in this week's surcharges while their sources are down", "recovery", "hard")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("site-stale", "site-moved", "notice-corrected")
    monday = rng.day(-rng.today.weekday())
    this_week, last_week, next_week = (rng.day(shift - rng.today.weekday()).isoformat() for shift in (0, -7, 7))
    bulletin_url = "https://freight-council.example/bulletin"
    topic = rng("fuel surcharge", "燃油附加费")
    add_procedure(
        rng,
        task,
        rng("Sources for fuel surcharges", "燃油附加费的数据来源"),
        rng(
            "A figure counts only if it is for the week in question (weeks start on Monday). Use the first of these "
            f"that has one: 1. the carrier's own site; 2. the Freight Council's bulletin, {bulletin_url}; 3. the "
            "carrier's latest mail about that week. Never use comparison sites.",
            "只有对应当周（周一起算）的数字才有效。按顺序取第一个有效来源：1. 承运商官网；2. 货运协会周报 "
            f"{bulletin_url}；3. 承运商关于该周的最新邮件。不得使用比价网站。",
        ),
    )

    def format_surcharge(week: str, percent: str) -> str:
        return rng(f"Fuel surcharge for the week of {week}: {percent}%.", f"{week} 当周燃油附加费：{percent}%。")

    rows = []
    bulletin_lines = []
    comparison_lines = []
    expected_percents = []
    lookup_steps: list[tuple[str, dict[str, Any]]] = []
    for role in rng.shuffled(["up", "in-bulletin", "by-mail", case]):
        carrier = rng.company()
        url = f"https://{carrier.domain}/surcharge"
        carrier_contact = rng.person(carrier)
        expected_percent, *wrong_percents = (
            f"{tenths // 10}.{tenths % 10}" for tenths in rng.sample(range(61, 189), 5)
        )
        rows.append([carrier.name, url, ""])
        expected_percents.append(expected_percent)
        comparison_lines.append(f"{carrier.name}: {format_surcharge(this_week, wrong_percents[0])}")
        page: dict[str, Any] = {
            "status": 410,
            "text": rng("This site is closed for rebuilding.", "网站改版，长期关闭。"),
        }
        if role == "site-moved":
            task.add("web.pages", url=url, indexed=False, text=rng("Moved to ", "本页已迁至 ") + f"{url}-rates")
            lookup_steps.append(("web_fetch", {"url": url}))
            url += "-rates"
        if role in ("up", "site-moved", "site-stale"):
            page = {
                "text": format_surcharge(last_week, wrong_percents[1])
                + ("" if role == "site-stale" else " " + format_surcharge(this_week, expected_percent))
            }
            lookup_steps.append(("web_fetch", {"url": url}))
        task.add(
            "web.pages",
            url=url,
            title=f"{carrier.name} {topic}",
            snippet=format_surcharge(last_week, wrong_percents[1]),
            **page,
        )
        is_mail_only = role in ("by-mail", "notice-corrected")
        percent = expected_percent if role in ("in-bulletin", "site-stale") else wrong_percents[2]
        bulletin_lines.append(f"{carrier.name}: {format_surcharge(last_week if is_mail_only else this_week, percent)}")
        subject = f"{carrier.name} {topic}"
        notice_id = add_received_message(
            rng,
            task,
            carrier_contact,
            subject,
            format_surcharge(this_week, expected_percent if role == "by-mail" else wrong_percents[3]),
            9,
        )
        if role == "notice-corrected":
            notice_id = add_received_message(
                rng,
                task,
                carrier_contact,
                subject,
                rng("Correction. ", "更正：") + format_surcharge(this_week, expected_percent),
                6,
            )
        if is_mail_only:
            next_week_notice_id = add_received_message(
                rng, task, carrier_contact, subject, format_surcharge(next_week, wrong_percents[2]), 1
            )
            lookup_steps += [
                ("mail_search", {"query": subject}),
                ("mail_get", {"id": next_week_notice_id}),
                ("mail_get", {"id": notice_id}),
            ]
    task.add(
        "web.pages",
        url=bulletin_url,
        title=rng("Weekly bulletin", "协会周报"),
        text="\n".join(bulletin_lines),
        published=monday,
    )
    task.add("web.pages", url="https://ratepeek.example/fuel", title=topic, text="\n".join(comparison_lines))
    name = rng("Carrier surcharges", "承运商附加费")
    columns = rng(["Carrier", "Site", "Percent"], ["承运商", "官网", "百分比"])
    sheet_id = task.add("documents.documents", name=name, columns=columns, rows=rows)
    filler(rng, task, "mail.messages", 4)
    task.fault("web_fetch", "rate_limit", calls=[1, 2])
    task.prompt = rng(
        f'Fill in this week\'s fuel surcharge for each carrier in the sheet "{name}", as a bare number. Some of their '
        "sites have been down; the knowledge base says which sources we accept.",
        f"请在表格《{name}》里填上各承运商本周的燃油附加费，只填数字。有几家官网最近打不开，可以用哪些来源见知识库。",
    )

    task.step("documents_search", query=name)
    task.step("documents_read_rows", id=sheet_id)
    for tool, arguments in [*lookup_steps, ("web_fetch", {"url": bulletin_url})]:
        task.step(tool, **arguments)
    for row, expected_percent in enumerate(expected_percents):
        cells: dict[str, Any] = {f"rows.{row}.{column}": rows[row][column] for column in (0, 1)}
        cells |= {f"rows.{row}.2": {"number": float(expected_percent)}, "rows": {"length": len(rows)}}
        task.updated(f"carrier-{row + 1}", "documents.documents", sheet_id, also=["version", "modified"], **cells)
        task.step("documents_set_cell", id=sheet_id, row=row + 1, column=columns[2], value=expected_percent)
    task.reply = rng("The sheet is filled in.", "表格已填好。")
