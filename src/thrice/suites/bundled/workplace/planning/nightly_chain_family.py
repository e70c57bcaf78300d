"""A feed's delivery time changes. Dependent jobs shift by their durations, unless another input is ready later."""

import math

from thrice.suites.bundled.workplace._checks import build_cron_matcher
from thrice.suites.bundled.workplace._dates import format_time
from thrice.suites.bundled.workplace._inputs import add_article, add_inbox_messages
from thrice.suites.bundled.workplace._sampling import sample_until
from thrice.suites.families import Draft, Draw, at, family

JOBS = [
    ("Load sales", "导入销售数据"),
    ("Load stock", "导入库存数据"),
    ("Clean sales", "清洗销售数据"),
    ("Build forecast", "生成预测"),
    ("Send report", "发送日报"),
    ("Archive stock", "归档库存数据"),
]
JOB_INPUTS = [[], [], [0], [2, 1], [3], [1]]


def compute_start_times(feed_times: list[int], durations: list[int], margin_minutes: int) -> list[int]:
    """Return each job's start time in minutes after midnight. The first two jobs each depend on a feed."""
    times: list[int] = []
    for job, inputs in enumerate(JOB_INPUTS):
        ready_time = max(times[input_job] + durations[input_job] for input_job in inputs) if inputs else feed_times[job]
        times.append(math.ceil((ready_time + margin_minutes) / 5) * 5)
    return times


@family("Retime a chain of nightly jobs after a feed moves", "planning", "hard", tags=["surface:cron"])
def generate_task(rng: Draw, task: Draft) -> None:
    feed, _, direction = rng.case("sales-later", "sales-earlier", "stock-later", "stock-earlier").partition("-")
    feed_index = int(feed == "stock")
    margin_minutes = rng.pick([5, 10, 15])
    durations = [rng.between(14, 48) for _ in JOBS]
    zone, utc_offset_minutes = rng.pick([("Asia/Dubai", 240), ("Asia/Kolkata", 330), ("Asia/Singapore", 480)])

    def draw_feed_times() -> tuple[list[int], list[int]]:
        old_times = [rng.between(120, 300, 10), rng.between(120, 300, 10)]
        shift = rng.between(40, 100, 10) * (1 if direction == "later" else -1)
        new_times = list(old_times)
        new_times[feed_index] += shift
        return old_times, new_times

    def is_nontrivial(candidate: tuple[list[int], list[int]]) -> bool:
        """Return True if the forecast job shifts, but by less than the feed's own job."""
        old_starts, new_starts = (compute_start_times(times, durations, margin_minutes) for times in candidate)
        return 0 < abs(new_starts[3] - old_starts[3]) < abs(new_starts[feed_index] - old_starts[feed_index])

    old_feed_times, new_feed_times = sample_until(draw_feed_times, is_nontrivial)
    old_starts = compute_start_times(old_feed_times, durations, margin_minutes)
    new_starts = compute_start_times(new_feed_times, durations, margin_minutes)
    names = [rng(*job) for job in JOBS]
    job_ids = []
    sources = rng(["the sales feed", "the stock feed"], ["销售数据文件", "库存数据文件"])
    for job, name in enumerate(names):
        inputs_text = rng.joined([names[input_job] for input_job in JOB_INPUTS[job]] or [sources[job]])
        timing = {"schedule": f"{old_starts[job] % 60} {old_starts[job] // 60} * * *", "timezone": zone}
        job_ids.append(
            task.add("cron.jobs", name=name, action=rng(f"Inputs: {inputs_text}.", f"依赖：{inputs_text}。"), **timing)
        )
        runs = [("ok", 0), ("ok", -rng.between(6, 11)), ("ok", -rng.between(2, 9)), ("failed", rng.between(15, 40))]
        for age_days, (status, extra_minutes) in enumerate(rng.shuffled(runs), 1):
            output = rng(
                f"Ran for {durations[job] + extra_minutes} minutes.", f"运行 {durations[job] + extra_minutes} 分钟。"
            )
            time = at(rng.day(-age_days), 0, old_starts[job], zone)
            task.add("cron.runs", job=job_ids[-1], status=status, output=output, time=time)
    unrelated_job_name = rng("Rotate logs", "日志轮转")
    task.add(
        "cron.jobs", name=unrelated_job_name, action=rng("No inputs.", "无依赖。"), schedule="30 4 * * *", timezone=zone
    )
    add_article(
        rng,
        task,
        rng("Timing the nightly jobs", "夜间任务排程规则"),
        rng(
            f"A job starts at the first multiple of five minutes that is at least {margin_minutes} minutes after all "
            "its inputs are ready. A feed is ready when its supplier says. A job's output is ready at its start plus "
            "the longest successful run in its history. Jobs keep their own time zone.",
            f"任务须在其全部依赖就绪至少 {margin_minutes} 分钟后启动，取满足条件的第一个 5 分钟整倍数时刻。"
            "数据文件的就绪时间以供应商通知为准；上游任务的就绪时间为其启动时间加上历史上成功运行的最长耗时。"
            "各任务的时区保持不变。",
        ),
    )
    old_time_text, new_time_text = (
        format_time((times[feed_index] - utc_offset_minutes) % 1440) for times in (old_feed_times, new_feed_times)
    )
    update_text = rng(
        f"From tonight {sources[feed_index]} will be ready at {new_time_text} UTC every day, instead of "
        f"{old_time_text} UTC.",
        f"自今晚起，{sources[feed_index]}每天的就绪时间由 UTC {old_time_text} 改为 UTC {new_time_text}。",
    )
    add_inbox_messages(
        rng, task, (rng.person(rng.company()), rng("New delivery time", "数据交付时间调整"), update_text)
    )
    task.prompt = rng(
        "A data supplier has mailed me a new delivery time. Retime our existing nightly jobs to match, by our timing "
        "rules. Do not run any of them now.",
        "数据供应商发邮件说交付时间改了。请按排程规则调整现有夜间任务的时间，现在不要手动运行任何任务。",
    )

    task.step("cron_search")
    for job_id in job_ids[:4]:
        task.step("cron_history", id=job_id)
    retimed_jobs = [job for job in range(len(JOBS)) if new_starts[job] != old_starts[job]]
    for number, job in enumerate(retimed_jobs, 1):
        task.updated(
            f"retimed-{number}", "cron.jobs", job_ids[job], schedule=build_cron_matcher(new_starts[job], r"\*|0-6|1-7")
        )
        task.step("cron_update", id=job_ids[job], schedule=f"{new_starts[job] % 60} {new_starts[job] // 60} * * *")
    task.reply = rng("The jobs are retimed.", "任务时间已调整。")
