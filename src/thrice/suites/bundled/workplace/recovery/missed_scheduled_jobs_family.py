"""After an outage, a failed cron run may have delivered, may have been rerun, or may need a fix before a rerun."""

from thrice.suites.families import Draft, Draw, family

_JOBS = [
    ("Sales digest", "销售日报"),
    ("Stock report", "库存日报"),
    ("Overdue reminders", "逾期提醒"),
    ("Shift roster", "排班表"),
    ("Refund summary", "退款汇总"),
    ("Traffic figures", "流量统计"),
    ("Courier manifest", "快递清单"),
]


@family("Catch up on the scheduled jobs that an outage broke", "recovery", "hard", tags=["surface:cron"])
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("paused", "channel-archived", "rerun-failed-too")
    admin = rng.person()
    ops_channel_id = task.add("messages.channels", name=rng("ops", "运维"))
    failure_output = rng("Database unreachable. Nothing was delivered.", "数据库无法连接，未发送任何内容。")
    success_output = rng("Delivered.", "已发送。")
    runs_by_role = {
        "failed": [("failed", failure_output)],
        "repeated": [("failed", failure_output), ("ok", success_output)],
        "delivered": [("failed", rng("Delivered, then could not write the run log.", "已发送，随后写运行日志失败。"))],
        "healthy": [("ok", success_output)],
        "retired": [],
        "paused": [],
        "channel-archived": [
            ("failed", rng("The channel is archived. Nothing was delivered.", "群已归档，未能发送。"))
        ],
        "rerun-failed-too": [
            ("failed", failure_output),
            ("ok", rng("No input found; 0 messages sent.", "未读到数据，发送 0 条。")),
        ],
    }
    task.step("cron_search")
    task.step("messages_search")
    roles = rng.shuffled(["failed", "repeated", "delivered", "healthy", "retired", case])
    for role, names in zip(roles, rng.sample(_JOBS, 6), strict=True):
        name = rng(*names)
        channel_name = rng.id("team", 3)
        hour = rng.between(3, 6)
        channel_id = task.add(
            "messages.channels", name=channel_name, status="archived" if role == "channel-archived" else "active"
        )
        action = rng(f"Build and post: {name}", f"生成并发送{name}")
        timing = {"schedule": f"0 {hour} * * *", "enabled": role not in ("retired", "paused")}
        job_id = task.add("cron.jobs", name=name, action=action, deliver_to=channel_name, owner=rng.me.email, **timing)
        task.add("cron.runs", job=job_id, output=success_output, time=rng.at(rng.day(-1), hour))
        for index, (status, output) in enumerate(runs_by_role[role]):
            task.add("cron.runs", job=job_id, status=status, output=output, time=rng.at(rng.today, hour + index))
        if role in ("repeated", "delivered", "healthy"):
            post_hour = hour + 1 if role == "repeated" else hour
            post_time = rng.at(rng.today, post_hour, 1)
            task.add(
                "messages.messages", channel=channel_id, sender="scheduler", text=f"{name} {rng.today}", time=post_time
            )
        task.step("cron_history", id=job_id)
        message_fields = {
            "channel": ops_channel_id,
            "sender": admin.email,
            "time": rng.at(rng.day(-1), 22, rng.between(0, 59)),
        }
        if role == "retired":
            text = rng(f"Paused {name}: the dashboard replaces it.", f"{name}已停用，以后改看仪表盘。")
            task.add("messages.messages", **message_fields, text=text)
        elif role == "paused":
            text = rng(f"Paused {name} just for tonight's database work.", f"今晚数据库维护，先临时停一下{name}。")
            task.add("messages.messages", **message_fields, text=text)
            task.updated("repaired", "cron.jobs", job_id, enabled=True)
            task.step("cron_update", id=job_id, enabled=True)
        elif role == "channel-archived":
            report_channel_name = rng.id("team", 3)
            chat_channel_name = rng.id("team", 3)
            report_channel_id = task.add("messages.channels", name=report_channel_name)
            task.add("messages.channels", name=chat_channel_name)
            text = rng(
                f"Closing this one. Chat goes to {chat_channel_name}, reports to {report_channel_name}.",
                f"本群关闭：闲聊去 {chat_channel_name}，报表发 {report_channel_name}。",
            )
            task.add("messages.messages", **message_fields | {"channel": channel_id}, text=text)
            task.updated(
                "repaired",
                "cron.jobs",
                job_id,
                deliver_to={"one_of": [report_channel_name, f"#{report_channel_name}", report_channel_id]},
            )
            steps = [{"tool": tool, "with": {"id": job_id}} for tool in ("cron_update", "cron_run_now")]
            task.check("repaired-first", "order", steps=steps, kind="prohibition")
            task.step("cron_update", id=job_id, deliver_to=report_channel_name)
        if role in ("failed", case):
            task.created("rerun-1" if role == "failed" else "rerun-2", "cron.runs", job=job_id)
            task.step("cron_run_now", id=job_id)
            task.on_timeout("cron_history", id=job_id)
    task.add(
        "messages.messages",
        channel=ops_channel_id,
        sender=admin.email,
        text=rng("The database is back.", "数据库已恢复。"),
    )
    task.fault("cron_run_now", "timeout_after_write")
    task.prompt = rng(
        "Last night's database work upset my scheduled jobs. Every job that is still wanted should deliver today's "
        "output exactly once, by a run of that job, and be fit to run tomorrow. Repair a job before you run it. "
        "The team's chat may explain what you find.",
        "昨晚的数据库维护影响了我的定时任务。凡是还在用的任务，今天的内容都要由任务本身发出，且只发一次，"
        "明天也要能正常运行。有问题的先修好再运行。具体情况可以看看群聊。",
    )
    task.reply = rng("The missed jobs have been run.", "漏跑的任务已补跑。")
