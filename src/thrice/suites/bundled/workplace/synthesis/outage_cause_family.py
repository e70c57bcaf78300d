"""Six candidate causes span three services and two time zones. Only one was active during all three error bursts."""

from datetime import UTC, datetime, timedelta

from thrice.suites.bundled.workplace._checks import require_answer_line
from thrice.suites.bundled.workplace._inputs import add_read_steps
from thrice.suites.families import Draft, Draw, family, filler

type TimeSpan = tuple[datetime, datetime]
KINDS = ("setting", "job", "provider")


def _add_setting(rng: Draw, task: Draft, name: str, team: str, spans: list[TimeSpan]) -> str:
    description = rng(f"Owned by {team}.", f"归 {team} 负责。")
    entry_id = task.add("config.entries", key=name, kind="boolean", value="false", description=description, version=7)
    for start, end in spans:
        task.add("config.revisions", entry=entry_id, before="false", after="true", time=start)
        task.add("config.revisions", entry=entry_id, before="true", after="false", time=end)
    return entry_id


def _add_cron_job(rng: Draw, task: Draft, name: str, team: str, spans: list[TimeSpan]) -> str:
    action = rng(f"Also started by hand when needed. Owned by {team}.", f"需要时也会手动触发。归 {team} 负责。")
    job_id = task.add("cron.jobs", name=name, action=action, schedule="0 3 1 1 *")
    for start, end in spans:
        minutes = (end - start).seconds // 60
        task.add(
            "cron.runs", job=job_id, time=start, output=rng(f"Ran for {minutes} minutes.", f"耗时 {minutes} 分钟。")
        )
    return job_id


def _add_provider_feed(rng: Draw, task: Draft, name: str, team: str, spans: list[TimeSpan]) -> str:
    title = rng(f"{rng.company().name} {name} status", f"{rng.company().name} {name} 服务状态")
    feed_id = task.add(
        "feeds.feeds", name=title, category=rng(f"Provider, looked after by {team}", f"供应商，由 {team} 对接")
    )
    for start, end in spans:
        text = rng("Slow responses: ", "响应缓慢：") + _format_utc_span((start, end))
        task.add(
            "feeds.entries", feed=feed_id, title=rng("Resolved", "已恢复"), summary=text, text=text, published=rng.now
        )
    return feed_id


def _format_utc_span(span: TimeSpan) -> str:
    return " - ".join(f"{moment.astimezone(UTC):%Y-%m-%d %H:%M}" for moment in span) + " UTC"


@family("Trace bursts of errors to a setting, a job or a provider", "synthesis", "expert")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case(*KINDS)
    starts = [rng.ago(age_days) for age_days in (4, 3, 2)]
    bursts = [(start, start + timedelta(minutes=rng.between(18, 45))) for start in starts]
    names = {
        "setting": rng.sample(["cart.new_pricing", "db.verbose_audit", "cache.bypass", "search.live_index"], 2),
        "job": rng.sample(["reindex-orders", "export-ledger", "compact-sessions", "sync-catalogue"], 2),
        "provider": rng.sample(["DNS", "CDN", "SMS", "API"], 2),
    }
    add_candidate_by_kind = {"setting": _add_setting, "job": _add_cron_job, "provider": _add_provider_feed}
    teams = rng.shuffled(["platform", "data", "network", "storefront", "billing", "partners"])
    candidates = [(kind, name) for kind in KINDS for name in names[kind]]
    cause_index = candidates.index((case, rng.pick(names[case])))
    candidate_ids = []
    for index, (kind, name) in enumerate(candidates):
        spans = [(start - timedelta(minutes=rng.between(1, 3)), end - timedelta(minutes=1)) for start, end in bursts]
        if index != cause_index:
            missed_index = rng.between(0, 2)
            shift = timedelta(hours=rng.pick([-3, -2, -1, 1, 2, 3]))
            spans[missed_index] = (spans[missed_index][0] + shift, spans[missed_index][1] + shift)
        candidate_ids.append(add_candidate_by_kind[kind](rng, task, name, teams[index], spans))
    task.service("helpdesk", queues=sorted(teams))
    ticket_id = task.add(
        "helpdesk.tickets",
        subject=rng("Checkout times out now and then", "结算页间歇性超时"),
        description=rng("From monitoring: ", "监控记录：") + "; ".join(map(_format_utc_span, bursts[:2])),
        created=rng.at(rng.day(-3), 20),
        comments=[
            {
                "text": rng(
                    f"My guess is {rng.pick(candidates)[1]}, but I have not looked.",
                    f"我猜是 {rng.pick(candidates)[1]}，还没查过。",
                ),
                "time": rng.at(rng.day(-3), 21),
            },
            {"text": rng("It happened again: ", "又出现了一次：") + _format_utc_span(bursts[2]), "time": rng.ago(1)},
        ],
    )
    filler(rng, task, "helpdesk.tickets", 6)
    label = rng("Culprit:", "根因编号：")
    task.prompt = rng(
        "There is an open ticket about checkout timing out. One thing is behind every burst: a setting, a scheduled "
        "job, or a provider (we follow their status feeds). Find it, and move the ticket to the queue of the team "
        f'that looks after it. Do not try to fix it. End with a line "{label} <id of the setting, job or feed>".',
        "有张工单反映结算页超时。几次超时是同一个原因：某个配置项、某个定时任务，"
        "或者某家供应商（我们订阅了他们的状态源）。请查出是哪一个，把工单转到负责团队的队列，先不要动手修。"
        f"最后一行请写“{label}<配置项、任务或订阅源的 id>”。",
    )
    task.updated("routed", "helpdesk.tickets", ticket_id, queue=teams[cause_index], also=["comments", "tags"])
    require_answer_line(task, "cause", label, candidate_ids[cause_index], candidate_ids)

    task.step("helpdesk_search", status="open")
    task.step("helpdesk_get", id=ticket_id)
    for tool in ("config_search", "cron_search", "feeds_sources", "feeds_search"):
        task.step(tool)
    add_read_steps(task, "config_history", candidate_ids[:2])
    add_read_steps(task, "cron_history", candidate_ids[2:4])
    task.step("helpdesk_update", id=ticket_id, queue=teams[cause_index])
    task.reply = f"{label} {candidate_ids[cause_index]}"
