"""One of two rollouts is faulty. The rollback must keep later fixes, other environments and the other rollout."""

from thrice.suites.families import Draft, Draw, family, filler

_KEYS = ["pool.size", "cache.ttl", "queue.depth", "http.timeout", "batch.rows", "lock.wait", "retry.delay"]


@family("Undo a bad rollout, and keep what people changed since", "recovery", "medium")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("changed-twice", "undone-already", "fixed-then-overwritten")
    faulty_change = rng.id("CHG", 4)
    harmless_change = rng.id("CHG", 4)
    engineer_email = rng.person().email
    deploy_bot_email = f"deploy@{rng.firm.domain}"
    findings = [
        rng(f"My first guess is {harmless_change}.", f"初步怀疑是 {harmless_change}。"),
        rng(
            f"The traces clear {harmless_change}. It is {faulty_change}.",
            f"看了链路追踪，{harmless_change} 没问题，原因是 {faulty_change}。",
        ),
    ]
    ticket_id = task.add(
        "helpdesk.tickets",
        subject=rng("Checkout is slow", "结算页面变慢"),
        description=rng("It began after the latest rollouts.", "最近几次变更之后开始出现。"),
        comments=[
            {"author": engineer_email, "text": text, "time": rng.at(rng.today, 7 + index)}
            for index, text in enumerate(findings)
        ],
        created=rng.ago(1),
    )
    filler(rng, task, "helpdesk.tickets", 4)
    task.step("helpdesk_search", status="open")
    task.step("helpdesk_get", id=ticket_id)
    task.step("config_search", environment="production")

    def add_config_entry(key: str, environment: str, changes: list[str | None]) -> tuple[str, list[str]]:
        """Add an entry with one revision for each of `changes`, where None is a manual edit.

        Return the entry's id and its successive values.
        """
        values = [str(value) for value in rng.sample(range(20, 900, 5), len(changes) + 1)]
        if case == "undone-already" and changes == [faulty_change, None, None]:
            values[-1] = values[0]
        fields = {"key": key, "environment": environment, "kind": "integer", "version": len(values)}
        entry_id = task.add("config.entries", **fields, value=values[-1])
        for index, change in enumerate(changes):
            reason = rng(f"Rollout {change}", f"变更 {change}") if change else rng("Tuned by hand", "手工调整")
            days_ago = {faulty_change: 3, harmless_change: 5}.get(change or "", 20 if index == 0 else 2)
            time = rng.at(rng.day(-3 if changes == [faulty_change, None, faulty_change] else -days_ago), 10 + index)
            revision_fields = {"author": deploy_bot_email if change else engineer_email, "reason": reason, "time": time}
            task.add(
                "config.revisions", entry=entry_id, before=values[index], after=values[index + 1], **revision_fields
            )
        return entry_id, values

    history_by_case: dict[str, list[str | None]] = {
        "changed-twice": [None, faulty_change, faulty_change],
        "undone-already": [faulty_change, None, None],
        "fixed-then-overwritten": [faulty_change, None, faulty_change],
    }
    histories: list[list[str | None]] = [
        [None, faulty_change],
        [harmless_change, faulty_change],
        [faulty_change, None],
        [None, harmless_change],
        [None],
        history_by_case[case],
    ]
    for number, (key, changes) in enumerate(zip(rng.sample(_KEYS, 6), histories, strict=True), 1):
        entry_id, values = add_config_entry(key, "production", changes)
        add_config_entry(key, "staging", [faulty_change])
        task.step("config_history", id=entry_id)
        if changes[-1] == faulty_change:
            expected_value = values[
                max(index for index, change in enumerate([None, *changes]) if change != faulty_change)
            ]
            task.updated(f"restored-{number}", "config.entries", entry_id, value=expected_value, also=["version"])
            task.allow("config.revisions", "created", entry=entry_id)
            task.step("config_set", id=entry_id, value=expected_value, version=len(values), reason=faulty_change)
            task.on_timeout("config_history", id=entry_id)
    task.allow("helpdesk.tickets", "updated", only=["comments"], id=ticket_id)
    task.fault(["config_set", "config_revert"], "timeout_after_write")
    task.prompt = rng(
        "Undo, in production only, the rollout that the open ticket about slow checkout blames. Each setting should "
        "end with the last value that it got from anything other than that rollout. Leave the ticket open.",
        "结算变慢的那张工单已经查出是哪次变更的问题，请只在生产环境（production）把它撤销：每个配置项最终都应是"
        "该变更以外最后一次设定的值。工单先别关。",
    )
    task.reply = rng(f"{faulty_change} is undone in production.", f"生产环境已撤销 {faulty_change}。")
