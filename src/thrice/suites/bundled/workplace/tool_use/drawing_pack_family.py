"""Build an archive to a customer's specification, from a register with enough revisions to require a script."""

import hashlib

from thrice.suites.bundled.workplace._inputs import add_received_message
from thrice.suites.families import Draft, Draw, family, filler

VERIFIER_SCRIPT = """import hashlib, zipfile
with zipfile.ZipFile("pack.zip") as pack:
    entries = sorted((name, pack.read(name).decode()) for name in pack.namelist() if not name.endswith("/"))
print(len(entries), "files", hashlib.sha256(repr(entries).encode()).hexdigest())
"""
SOLVER_COMMAND = """python3 - <<'END'
import csv, zipfile
chosen = {}
for row in sorted(csv.DictReader(open("register.csv")), key=lambda row: int(row["revision"])):
    if row["project"] == PROJECT and row["status"] in STATUSES and row["date"] <= CUTOFF:
        chosen[row["drawing"]] = row
with zipfile.ZipFile("pack.zip", "w") as pack:
    for row in chosen.values():
        pack.write(row["file"], LAYOUT.format(**row))
END"""


@family("Pack the right revisions of drawings for a customer", "tool_use", "hard")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("approved", "as-of", "in-review-too")
    client = rng.company()
    project = rng.id("P", 3)
    other_project = rng.id("P", 3)
    cutoff = rng.day(-rng.between(25, 40)) if case == "as-of" else rng.today
    statuses = ["approved", "in_review"] if case == "in-review-too" else ["approved"]
    layout = rng.pick(
        ["{trade}/{drawing}_r{revision}.dxf", "{drawing}-{trade}-{revision}.dxf", "{trade}/{revision}-{drawing}.dxf"]
    )
    rows = []
    expected_files = {}
    for index in range(18):
        drawing = rng.id("D", 4)
        trade = rng.pick(["civil", "power", "water"])
        first_revision = rng.between(7, 9)
        drawing_project = other_project if index > 13 else project
        for revision_offset in range(4):
            status = rng.pick(["approved", "approved", "in_review", "rejected"])
            day = rng.day(18 * revision_offset - rng.between(60, 70))
            path = f"vault/{rng.id('f', 6)}.dxf"
            content = f"999\n{rng.id('sheet', 8)}\n0\nEOF\n"
            task.file(path, content)
            rows.append(f"{drawing_project},{drawing},{trade},{first_revision + revision_offset},{status},{day},{path}")
            if drawing_project == project and status in statuses and day <= cutoff:
                expected_files[drawing] = (
                    layout.format(trade=trade, drawing=drawing, revision=first_revision + revision_offset),
                    content,
                )
    task.file("register.csv", "\n".join(["project,drawing,trade,revision,status,date,file", *rng.shuffled(rows), ""]))
    contact = rng.person(client)
    subject = rng("Drawing pack", "图纸包")
    request = rng(
        f"Please send one file for each drawing of {project}: its highest approved revision. Leave out drawings that "
        f"have none. Paths inside the zip must be {layout} with no outer folder, and nothing else may be in it.",
        f"请提供 {project} 项目的图纸，每张图一个文件，取已批准（approved）的最高版次，没有符合条件版次的图不要放。"
        f"压缩包内路径须为 {layout}，不要外层文件夹，也不要夹带其他文件。",
    )
    amendment = {
        "approved": rng(
            "We thought of taking revisions in review too, but legal says no.",
            "我们考虑过把审核中的版次也算上，但法务不同意。",
        ),
        "as-of": rng(
            f"It is for a dispute, so ignore all revisions dated after {cutoff}.",
            f"这批图用于争议举证，日期晚于 {cutoff} 的版次一律不算。",
        ),
        "in-review-too": rng(
            "To save time, treat revisions in review as approved.", "为了赶进度，审核中（in_review）的版次视同已批准。"
        ),
    }[case]
    request_id = add_received_message(rng, task, contact, subject, request, 4)
    add_received_message(rng, task, contact, f"Re: {subject}", amendment, 1, in_reply_to=request_id)
    filler(rng, task, "mail.messages", 8)
    task.extra |= {
        "tools": ["read", "write", "glob", "exec"],
        "verifier": {"files": {"inspect_pack.py": VERIFIER_SCRIPT}},
    }
    task.prompt = rng(
        f"{contact.name} has mailed me asking for drawings. Build what they want as pack.zip in the workspace, from "
        "register.csv and the vault, which must stay as they are. I will send it myself.",
        f"{contact.name}发邮件来要图纸。请根据 register.csv 和 vault 目录，按对方的要求在工作区打包成 pack.zip，"
        "原文件不要改动。我自己来发。",
    )
    digest = hashlib.sha256(repr(sorted(expected_files.values())).encode()).hexdigest()
    task.check(
        "packed",
        "command",
        run="python3 -I inspect_pack.py",
        output={"contains": f"{len(expected_files)} files {digest}"},
    )

    task.step("mail_search", sender=contact.email)
    task.step("mail_thread", id=request_id)
    task.step("read", path="register.csv")
    script = SOLVER_COMMAND
    for name, value in {"PROJECT": project, "STATUSES": statuses, "CUTOFF": str(cutoff), "LAYOUT": layout}.items():
        script = script.replace(name, repr(value))
    task.step("exec", command=script)
    task.reply = rng("pack.zip is ready.", "pack.zip 已打好。")
