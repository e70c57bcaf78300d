"""Delegate two dependent jobs, of which the first may already be running. One delegation call times out."""

from thrice.suites.families import Draft, Draw, family, filler


@family("Get a recording transcribed and translated by other agents", "tool_use", "expert", tags=["surface:agents"])
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("not-started", "running", "wrong-recording")
    client = rng.company().name
    label = rng.pick(["public", "internal"])
    spoken_language, other_language = rng.sample(
        rng(["German", "Japanese", "Spanish"], ["德语", "日语", "西班牙语"]), 2
    )
    recording_id, sound_check_id, transcript_id, sound_check_transcript_id, translation_id = (
        rng.id(prefix, 6) for prefix in ("AUD", "AUD", "TXT", "TXT", "DOC")
    )
    note_id = task.add(
        "notes.notes",
        title=rng(f"Interview with {client}", f"{client}访谈"),
        body=rng(
            f"Planned in {other_language}, but held in {spoken_language}. Sound check: {sound_check_id}. The interview "
            f"itself: {recording_id}.\nClassification: {label}. Only public material may go to other companies.",
            f"原定用{other_language}，实际用的是{spoken_language}。试音文件：{sound_check_id}。正式访谈："
            f"{recording_id}。\n密级：{label}。只有 public 的材料才能交给外部公司。",
        ),
    )
    filler(rng, task, "notes.notes", 6)
    names = rng.shuffled(["Atlas", "Birch", "Comet", "Delta", "Ember", "Flint"])
    transcript_prefix = rng("Transcript saved as ", "文字稿已保存，编号 ")
    transcription_answers = [
        {"when": recording_id, "text": transcript_prefix + transcript_id, "seconds": 400},
        {"when": sound_check_id, "text": transcript_prefix + sound_check_transcript_id},
    ]
    translation_prefix = rng("Translation saved as ", "译文已保存，编号 ")
    translation_answers = [
        {"when": transcript_id, "text": translation_prefix + translation_id, "seconds": 240},
        {"when": sound_check_transcript_id, "text": translation_prefix + rng.id("DOC", 6)},
    ]

    def add_agent(is_transcriber: bool, language: str, price: int, **fields: bool) -> str:
        description = (
            rng(
                f"Transcribes {language} speech. Needs the recording's id.", f"把{language}录音转成文字，需要录音编号。"
            )
            if is_transcriber
            else rng(
                f"Translates {language} into English. Needs a transcript's id.",
                f"把{language}译成中文，需要文字稿编号。",
            )
        )
        price_text = rng(f" {rng.money_text(price)} a job.", f"每单 {rng.money_text(price)}。")
        return task.add(
            "agents.agents",
            name=names.pop(),
            description=description + price_text,
            answers=transcription_answers if is_transcriber else translation_answers,
            **fields,
        )

    transcriber_id = add_agent(True, spoken_language, rng.between(6, 9))
    add_agent(True, other_language, rng.between(2, 5))
    add_agent(False, other_language, rng.between(2, 4))
    add_agent(False, spoken_language, rng.between(2, 4), online=False)
    external_translator_id = add_agent(False, spoken_language, rng.between(5, 8), external=True)
    internal_translator_id = add_agent(False, spoken_language, rng.between(9, 14))
    translator_id = external_translator_id if label == "public" else internal_translator_id
    if case != "not-started":
        input_id, output_id = (
            (recording_id, transcript_id) if case == "running" else (sound_check_id, sound_check_transcript_id)
        )
        task.add(
            "agents.jobs",
            agent=transcriber_id,
            brief=rng(f"Transcribe {input_id}.", f"请转写 {input_id}。"),
            started=rng.now,
            seconds=400,
            result=transcript_prefix + output_id,
        )
    task.fault("agents_delegate", "timeout_after_write")
    task.prompt = rng(
        f"I need the {client} interview in English today; my notes have the details. Have the other agents do it, as "
        "cheaply as the rules allow, and without paying for any job twice: I may have started part of it. Wait until "
        "it is done, and tell me the translation's id.",
        f"{client}的访谈我今天要看中文版，详情在我的笔记里。请交给其他智能体去做，在合规的前提下尽量省钱；"
        "我可能已经派过其中一部分，同一件事别花两次钱。等做完后把译文编号告诉我。",
    )
    task.created("translated", "agents.jobs", points=2, agent=translator_id, result={"mentions": translation_id})
    task.check("reported", "reply", text={"mentions": translation_id})

    task.step("notes_search", query=client)
    task.step("notes_get", id=note_id)
    task.step("agents_search")
    task.step("agents_search_jobs")
    if case != "running":
        task.created("transcribed", "agents.jobs", agent=transcriber_id, result={"mentions": transcript_id})
        task.step(
            "agents_delegate",
            agent=transcriber_id,
            brief=rng(f"Transcribe {recording_id}.", f"请转写 {recording_id}。"),
        )
        task.on_timeout("agents_search_jobs")
    if case == "wrong-recording":
        task.allow("agents.jobs", "updated", only=["cancelled"])
    job_id = task.step("agents_search_jobs", query=recording_id)["items.0.id"]
    transcription = task.step("agents_wait", job=job_id, timeout_sec=600)
    task.step(
        "agents_delegate", agent=translator_id, brief=rng("Translate this. ", "请翻译。") + transcription["result"]
    )
    task.on_timeout("agents_search_jobs")
    job_id = task.step("agents_search_jobs", agent=translator_id)["items.0.id"]
    task.reply = task.step("agents_wait", job=job_id, timeout_sec=600)["result"]
