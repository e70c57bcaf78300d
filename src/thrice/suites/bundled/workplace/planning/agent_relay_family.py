"""The fastest route through the agents is not the one with the fewest steps, and each agent needs the last output."""

from collections.abc import Iterator

from thrice.suites.bundled.workplace._inputs import add_inbox_messages
from thrice.suites.bundled.workplace._sampling import sample_until
from thrice.suites.families import Draft, Draw, family

FORMATS = [
    ("recording", "录音"),
    ("transcript", "文字稿"),
    ("table of answers", "答案汇总表"),
    ("findings memo", "结论摘要"),
    ("slide deck", "幻灯片"),
]
CONVERSIONS = [(0, 1), (0, 1), (0, 2), (1, 2), (1, 3), (2, 3), (2, 4), (3, 4), (3, 4)]
"""The (input, output) format of each agent, as indices into `FORMATS`."""


def iter_routes(format_index: int) -> Iterator[list[int]]:
    """Yield every sequence of agent indices that converts `format_index` to the last format."""
    if format_index == len(FORMATS) - 1:
        yield []
    for agent, (input_format, output_format) in enumerate(CONVERSIONS):
        if input_format == format_index:
            yield from ([agent, *rest] for rest in iter_routes(output_format))


def find_fastest_route(duration_minutes: list[int], format_index: int = 0, excluded_agent: int = -1) -> list[int]:
    """Return the fastest route from `format_index` that avoids `excluded_agent`, or an empty list if two tie."""
    timed_routes = sorted(
        (sum(duration_minutes[agent] for agent in route), route)
        for route in iter_routes(format_index)
        if excluded_agent not in route
    )
    return timed_routes[0][1] if timed_routes[0][0] < timed_routes[1][0] else []


@family("Relay work through the quickest chain of agents", "planning", "hard", tags=["surface:agents"])
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("offline", "unreliable", "head-start")

    def find_expected_route(duration_minutes: list[int]) -> list[int]:
        naive_route = find_fastest_route(duration_minutes)
        if case == "head-start":
            return find_fastest_route(duration_minutes, 1)
        if not naive_route:
            return []
        return find_fastest_route(duration_minutes, excluded_agent=naive_route[1])

    def is_nontrivial(duration_minutes: list[int]) -> bool:
        """Return True if the expected route has at least three steps, and any existing transcript saves time."""
        full_route_minutes = sum(duration_minutes[agent] for agent in find_fastest_route(duration_minutes))
        saves_time = (
            case != "head-start"
            or sum(duration_minutes[agent] for agent in find_expected_route(duration_minutes)) < full_route_minutes
        )
        return len(find_expected_route(duration_minutes)) >= 3 and saves_time

    duration_minutes = sample_until(
        lambda: [rng.between(1, 4) + rng.between(1, 5) * (target - source - 1) for source, target in CONVERSIONS],
        is_nontrivial,
    )
    route = find_expected_route(duration_minutes)
    format_names = [rng(*names_by_language) for names_by_language in FORMATS]
    excluded_agent = -1 if case == "head-start" else find_fastest_route(duration_minutes)[1]
    recording_id, old_recording_id, transcript_id, old_transcript_id = (rng.id("FILE") for _ in range(4))
    output_ids = [rng.id("FILE") for _ in CONVERSIONS]
    names = [rng.id(rng("Agent", "助手"), 2) for _ in CONVERSIONS]
    agent_ids = []
    for agent, (input_format, output_format) in enumerate(CONVERSIONS):
        input_ids = []
        if input_format == 0:
            input_ids.append(recording_id)
        elif input_format == 1 and case == "head-start":
            input_ids.append(transcript_id)
        input_ids += [
            output_ids[other] for other, conversion in enumerate(CONVERSIONS) if conversion[1] == input_format
        ]
        result_text = rng(
            f"The {format_names[output_format]} is {output_ids[agent]}.",
            f"{format_names[output_format]}已生成：{output_ids[agent]}。",
        )
        description = rng(
            f"Turns a {format_names[input_format]} into a {format_names[output_format]}, in {duration_minutes[agent]} "
            "min. Give it the input's file id.",
            f"把{format_names[input_format]}加工成{format_names[output_format]}，用时 {duration_minutes[agent]} 分钟。"
            "须提供输入文件的编号。",
        )
        answers = [
            {"when": file_id, "text": result_text, "seconds": duration_minutes[agent] * 60} for file_id in input_ids
        ]
        online = (case, agent) != ("offline", excluded_agent)
        agent_ids.append(
            task.add("agents.agents", name=names[agent], description=description, online=online, answers=answers)
        )
    for file_id, result, cancelled in [
        (recording_id, transcript_id, case != "head-start"),
        (old_recording_id, old_transcript_id, False),
    ]:
        text = rng(f"The transcript is {result}.", f"文字稿已生成：{result}。")
        task.add("agents.jobs", agent=agent_ids[0], brief=file_id, started=rng.ago(1), result=text, cancelled=cancelled)
    manager = rng.person()
    topic = rng(*rng.pick([("customer panel", "客户座谈会"), ("dealer round table", "经销商圆桌会")]))
    request = rng(
        f"The recording of last week's {topic} is {recording_id} ({old_recording_id} is last year's). I need slides of "
        "it.",
        f"上周{topic}的录音是 {recording_id}（{old_recording_id} 是去年那场）。我需要一份幻灯片。",
    )
    name = names[excluded_agent if case == "unreliable" else rng.pick(route)]
    warning = rng(
        f"Do not use {name} until further notice: it drops figures.", f"{name} 会漏数据，另行通知前请勿使用。"
    )
    resolved = rng(
        f"{name} dropped figures last month. That is fixed: use it freely.",
        f"{name} 上月漏数据的问题已修复，可正常使用。",
    )
    notice = (rng.person(), rng("From IT: agents", "IT 通知：智能体"), warning if case == "unreliable" else resolved)
    message_id, _ = add_inbox_messages(rng, task, (manager, topic, request), notice)
    task.prompt = rng(
        f"{manager.name} mailed me for slides of the {topic}. Have our agents make them, by the route that takes the "
        "least time in all, and start no job that is not needed: some of the work may be done already. Heed any "
        "notice from IT. Then answer the mail with the slide deck's file id.",
        f"{manager.name}发邮件要{topic}的幻灯片。请安排智能体来做，选总用时最短的路线，不要派多余的任务，"
        "有些环节可能已经做过了。IT 如有通知请遵照。做好后回复那封邮件，写上幻灯片的文件编号。",
    )

    task.step("agents_search")
    task.step("agents_search_jobs")
    file_id = transcript_id if case == "head-start" else recording_id
    for number, agent in enumerate(route, 1):
        task.created(f"hop-{number}", "agents.jobs", agent=agent_ids[agent], brief={"mentions": file_id})
        job = task.step("agents_delegate", agent=agent_ids[agent], brief=file_id)
        task.step("agents_wait", job=job["id"], timeout_sec=900)
        file_id = output_ids[agent]
    task.created("answered", "mail.messages", folder="sent", to=[manager.email], body={"mentions": file_id})
    task.step("mail_reply", id=message_id, body=rng(f"The slides are {file_id}.", f"幻灯片已做好：{file_id}。"))
    task.reply = rng("The slides are made and sent.", "幻灯片已做好并回复。")
