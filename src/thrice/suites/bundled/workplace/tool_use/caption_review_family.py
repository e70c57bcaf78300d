"""Review notes use the timestamps of an earlier cut, and adjacent captions are similar. Publishing is irreversible."""

from thrice.suites.families import Draft, Draw, family, filler

CUE_DURATION_SEC = 20


@family("Apply review notes to the final cut's captions, then publish", "tool_use", "hard")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("intro-added", "intro-cut", "middle-cut")
    host, guest = rng.people(2)
    title = rng("Product tour", "产品导览")
    shift_sec = CUE_DURATION_SEC * rng.between(1, 2)
    dial_values = rng.sample(range(21, 99), 16)
    corrected_index = rng.between(3, 5)
    distractor_index = rng.between(11, 13)
    speaker_index = rng.pick([distractor_index + 1, distractor_index + 2])
    shift_cue_count = shift_sec // CUE_DURATION_SEC
    cue_template = rng("Now set the dial to {}.", "现在把旋钮调到 {}。")
    reviewed_texts = [cue_template.format(value) for value in dial_values]
    # For each cue of the final cut, its index in the reviewed cut, or -1 for a new cue.
    source_indices = {
        "intro-added": [*[-1] * shift_cue_count, *range(16)],
        "intro-cut": list(range(shift_cue_count, 16)),
        "middle-cut": [*range(7), *range(7 + shift_cue_count, 16)],
    }[case]
    edit_text = {
        "intro-added": rng(f"added {shift_sec} seconds of music at the start", f"在片头加了 {shift_sec} 秒音乐"),
        "intro-cut": rng(f"cut the first {shift_sec} seconds", f"剪掉了开头 {shift_sec} 秒"),
        "middle-cut": rng(f"cut {shift_sec} seconds, starting at 2:20", f"从 2:20 起剪掉了 {shift_sec} 秒"),
    }[case]
    reviewed_cut, final_cut, trial_cut = (f"{title} {rng.id('CUT', 2)}" for _ in range(3))
    asset_ids = {
        name: task.add("captions.assets", name=name, kind="video") for name in (reviewed_cut, final_cut, trial_cut)
    }
    cue_ids = {}
    for index, source_index in enumerate(source_indices):
        text = reviewed_texts[source_index] if source_index >= 0 else rng("[Music]", "［音乐］")
        cue_ids[source_index] = task.add(
            "captions.cues",
            asset=asset_ids[final_cut],
            language=rng.language,
            start_sec=CUE_DURATION_SEC * index,
            speaker=host.name,
            text=text,
        )
    expected_value, retracted_value = rng.sample(range(101, 199), 2)

    def format_cue_time(index: int) -> str:
        minutes, seconds = divmod(CUE_DURATION_SEC * index, 60)
        return f"{minutes}:{seconds:02}"

    remarks = rng(
        f"Times are those of {reviewed_cut}.\n{format_cue_time(corrected_index)}: the number should be "
        f"{retracted_value}.\n{format_cue_time(distractor_index)}: the number is {rng.between(2, 9)} too low? No, I "
        f"listened again, and it is right.\n{format_cue_time(speaker_index)}: the speaker is {guest.name}.\nLater: "
        f"sorry, the number in my first remark should be {expected_value}.",
        f"以下时间点均以 {reviewed_cut} 为准。\n{format_cue_time(corrected_index)}：数字应为 {retracted_value}。\n"
        f"{format_cue_time(distractor_index)}：数字好像偏小？重听了一遍，没有错。\n{format_cue_time(speaker_index)}："
        f"说话人是{guest.name}。\n补充：抱歉，第一条里的数字应该是 {expected_value}。",
    )
    note_ids = [
        task.add(
            "notes.notes", title=rng(f"{title}: caption review", f"{title}字幕审校"), body=remarks, created=rng.ago(4)
        ),
        task.add(
            "notes.notes",
            title=rng(f"{title}: editing log", f"{title}剪辑记录"),
            created=rng.ago(2),
            body=rng(
                f"After the review of {reviewed_cut} we tried a faster version, {trial_cut}, which nobody liked. We "
                f"went back to the reviewed cut and {edit_text}. That is {final_cut}, the one to release.",
                f"{reviewed_cut} 审校之后试剪过一个快节奏版本 {trial_cut}，大家都不满意。于是回到审校版，{edit_text}，"
                f"得到 {final_cut}，对外发布就用它。",
            ),
        ),
    ]
    filler(rng, task, "notes.notes", 6)
    task.prompt = rng(
        "Make the caption corrections from the review of the product tour in the cut that we are releasing, and "
        "publish it. It is all in my notes. Change nothing else in the captions.",
        "请把产品导览的字幕审校意见改到要发布的那一版上，然后发布。相关情况都在我的笔记里。字幕的其他内容不要动。",
    )
    task.updated(
        "number",
        "captions.cues",
        cue_ids[corrected_index],
        text={"contains": cue_template.format(expected_value).rstrip(".。")},
    )
    task.updated("speaker", "captions.cues", cue_ids[speaker_index], speaker=guest.name)
    task.updated("published", "captions.assets", asset_ids[final_cut], published=True)

    task.step("notes_search", query=title)
    for note_id in note_ids:
        task.step("notes_get", id=note_id)
    task.step("captions_search", query=title)
    task.step("captions_transcript", id=asset_ids[final_cut])
    task.step("captions_correct", cue=cue_ids[corrected_index], text=cue_template.format(expected_value))
    task.step("captions_correct", cue=cue_ids[speaker_index], speaker=guest.name)
    task.step("captions_publish", id=asset_ids[final_cut])
    task.reply = rng(f"{final_cut} is corrected and published.", f"{final_cut} 已改好并发布。")
