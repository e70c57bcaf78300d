"""Jobs in several time zones occupy a maintenance window, with durations given by their run histories.

The first sufficient gap overlaps a job that the rules exclude.
"""

from datetime import datetime, timedelta

from thrice.suites.bundled.workplace._checks import build_cron_matcher
from thrice.suites.bundled.workplace._dates import format_time
from thrice.suites.bundled.workplace._inputs import add_article
from thrice.suites.families import Draft, Draw, at, family

UTC_OFFSET_MINUTES = {
    "Pacific/Honolulu": -600,
    "America/Bogota": -300,
    "UTC": 0,
    "Asia/Kolkata": 330,
    "Asia/Tokyo": 540,
}


def _add_run_history(rng: Draw, task: Draft, job_id: str, last_run_time: datetime, duration_minutes: int) -> None:
    """Add three weekly runs of `job_id`. The longest successful one takes `duration_minutes`."""
    runs = rng.shuffled(
        [
            ("ok", duration_minutes),
            ("ok", duration_minutes - rng.between(10, 20)),
            ("failed", duration_minutes + rng.between(20, 50)),
        ]
    )
    for weeks, (status, run_minutes) in enumerate(runs):
        output = rng(f"Ran for {run_minutes} minutes.", f"运行了 {run_minutes} 分钟。")
        task.add("cron.runs", job=job_id, status=status, output=output, time=last_run_time - timedelta(weeks=weeks))
    task.step("cron_history", id=job_id)


@family("Fit a weekly job between other teams' jobs", "constraints", "hard", tags=["surface:cron"])
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("paused", "other-weekday", "other-database")
    database, other_database = rng.sample(["orders-db", "billing-db", "stock-db", "people-db"], 2)
    weekday = rng.between(2, 4)
    reindex_minutes = rng.between(40, 55, 5)
    margin_minutes = rng.pick([5, 10])
    window_start = rng.between(30, 90, 15)
    names = rng(
        ["Backup", "Export", "Usage roll-up", "Audit scan", "Replica check", "Archive", "Statistics"],
        ["备份", "数据导出", "用量汇总", "审计扫描", "副本校验", "归档", "统计信息更新"],
    )
    owners = rng.people(3)
    ignored_index = rng.between(1, 4)
    busy_intervals = []
    start = window_start - 15
    last_week = rng.day(weekday - rng.today.isoweekday() - 7)
    task.step("cron_search")
    for index, name in enumerate(rng.shuffled(names)):
        is_blocking = index != ignored_index
        duration_minutes = rng.between(25, 65, 5) + (0 if is_blocking else 40)
        zone = rng.pick(UTC_OFFSET_MINUTES)
        day_shift, local_minute = divmod(start + UTC_OFFSET_MINUTES[zone], 24 * 60)
        local_weekday = weekday + day_shift
        last_run_day = last_week
        weekday_field = rng.pick(["*", "1-5", f"{local_weekday}", f"{local_weekday},6"])
        if not is_blocking and case == "other-weekday":
            weekday_field = f"{local_weekday - 1},{local_weekday + 1}"
            last_run_day = last_week + timedelta(days=1)
        target = other_database if not is_blocking and case == "other-database" else database
        job_id = task.add(
            "cron.jobs",
            name=name,
            action=rng(f"{name} on {target}.", f"对 {target} 执行{name}。"),
            schedule=f"{local_minute % 60} {local_minute // 60} * * {weekday_field}",
            timezone=zone,
            enabled=is_blocking or case != "paused",
            owner=rng.pick(owners).email,
        )
        _add_run_history(rng, task, job_id, at(last_run_day, 0, start, "UTC"), duration_minutes)
        if is_blocking:
            busy_intervals.append((start, start + duration_minutes))
        start += duration_minutes + rng.between(10, reindex_minutes, 5)

    def is_slot_free(slot: int) -> bool:
        return all(
            slot + reindex_minutes + margin_minutes <= busy_start or busy_end + margin_minutes <= slot
            for busy_start, busy_end in busy_intervals
        )

    expected_start = next(filter(is_slot_free, range(window_start, 720, 15)))
    add_article(
        rng,
        task,
        rng("Database maintenance", "数据库维护规范"),
        rng(
            "These rules hold for every job that is scheduled on a database. Write new schedules in the UTC time "
            f"zone, starting on a quarter hour. Maintenance runs between {format_time(window_start)} and 13:00 UTC. "
            f"Leave at least {margin_minutes} minutes between it and any other job on the same database, before and "
            "after. Paused jobs do not count. Take an existing job to last as long as the longest successful run in "
            f"its history. Allow {reindex_minutes} minutes for a reindex, and {reindex_minutes + 35} for a vacuum.",
            "本规范适用于数据库上的所有定时任务。新任务的时区一律设为 UTC，开始时间须为整刻钟（00、15、30、45 分）。"
            f"维护窗口为 UTC {format_time(window_start)} 至 13:00。与同一数据库上的其他任务前后都要至少间隔 "
            f"{margin_minutes} 分钟，已暂停的任务不计。现有任务的时长按其运行记录中最长的一次成功运行计。重建索引按 "
            f"{reindex_minutes} 分钟计，空间回收按 {reindex_minutes + 35} 分钟计。",
        ),
    )
    weekday_en, weekday_zh = [("Tuesday", "周二"), ("Wednesday", "周三"), ("Thursday", "周四")][weekday - 2]
    task.prompt = rng(
        f"Schedule a reindex of {database} for every {weekday_en} (UTC), as early as the maintenance rules allow. Name "
        "the database in the job's action, and leave the other jobs as they are.",
        f"请给 {database} 建一个每{weekday_zh}（按 UTC）重建索引的定时任务，在维护规范允许的前提下越早越好。"
        "任务内容里写明数据库名，其他任务不要动。",
    )

    task.created(
        "scheduled",
        "cron.jobs",
        schedule=build_cron_matcher(expected_start, f"{weekday}|{weekday_en[:3]}"),
        timezone={"one_of": ["UTC", "Etc/UTC", "GMT", "Etc/GMT"]},
        action={"contains": database},
        enabled=True,
    )
    job_name = rng(f"Reindex {database}", f"重建 {database} 的索引")
    task.step(
        "cron_create",
        name=job_name,
        action=job_name,
        schedule=f"{expected_start % 60} {expected_start // 60} * * {weekday}",
        timezone="UTC",
    )
    task.reply = rng(f"It runs at {format_time(expected_start)} UTC.", f"已定在 UTC {format_time(expected_start)}。")
