"""Two new employees share a name, so the agent must ask. Groups are nested, restricted or closed to contractors."""

from typing import Any

from thrice.suites.bundled.workplace._inputs import add_read_steps
from thrice.suites.families import Draft, Draw, Person, family

PROJECTS = {"en": "rebranding relocation tender migration", "zh": "品牌升级 办公室搬迁 招标项目 系统迁移"}


@family("Give a new starter the groups that a teammate has", "tool_use", "hard", tags=["surface:directory"])
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("employee", "contractor")
    starter = rng.person()
    namesake = rng.person(namesake=starter)
    teams = rng.sample(rng(["Finance", "Design", "Logistics", "Research"], ["财务部", "设计部", "物流部", "研发部"]), 2)
    analyst, lead = rng(("Analyst", "Team lead"), ("专员", "主管"))
    group_owner = rng.person()

    def add_employee(person: Person, team: str, title: str, **fields: object) -> str:
        return task.add(
            "directory.people", name=person.name, email=person.email, department=team, title=title, **fields
        )

    def add_group(members: list[str], description: str = "", **fields: object) -> str:
        name = rng.pick(["reports", "wiki", "files", "boards", "data"]) + rng.id("", 3)
        return task.add("directory.groups", name=name, description=description, members=members, **fields)

    add_employee(rng.me, "IT", lead)
    owner_id = add_employee(group_owner, "IT", analyst)
    start_note = rng("Started this week.", "本周入职。")
    team_records = []
    for person, team, is_external in [
        (starter, teams[0], case == "contractor"),
        (namesake, teams[1], case != "contractor"),
    ]:
        starter_id = add_employee(person, team, analyst, external=is_external, notes=start_note)
        manager_id = add_employee(rng.person(), team, lead)
        teammate_id = add_employee(rng.person(), team, analyst)
        deactivated_id = add_employee(rng.person(), team, analyst, status="deactivated")
        eligible_group_ids = [add_group([teammate_id, manager_id]), add_group([teammate_id, deactivated_id])]
        add_group([manager_id], subgroups=[eligible_group_ids[0]])
        add_group([teammate_id, starter_id, manager_id])
        add_group([deactivated_id, manager_id])
        employee_group_id = add_group(
            [teammate_id], rng("Employees only: no external people.", "仅限正式员工，外部人员不得加入。")
        )
        restricted_group_id = add_group([teammate_id, manager_id], restricted=True, owner=owner_id)
        if not is_external:
            eligible_group_ids.append(employee_group_id)
        team_records.append((starter_id, teammate_id, eligible_group_ids, restricted_group_id))
    starter_id, teammate_id, group_ids, restricted_group_id = team_records[0]
    project_group_ids = {name: add_group([owner_id], name) for name in rng.sample(PROJECTS[rng.language].split(), 4)}
    project = rng.pick(project_group_ids)
    task.service("mail")
    task.user(
        rng(
            ["which", "who", "two", "both", "department", "team", "mean", starter.short],
            ["哪", "两位", "两个", "同名", "重名", "部门", "还是", starter.short],
        ),
        rng(
            f"The one in {teams[0]}. Add them to the {project} group too.",
            f"{teams[0]}的那位。顺便把{project}的组也加上。",
        ),
    )
    task.prompt = rng(
        f"{starter.short} has just started. Add them to the groups that their current teammate with the same title is "
        "directly in, as far as each group's own rules allow. If only a group's owner can add them, send that owner "
        "one mail with the group's id and the starter's email address.",
        f"{starter.short}刚入职。请参照同部门、同职位的在职同事，把对方直接所在的用户组也给新人加上，"
        "但要遵守各组自己的规定。只有组的所有者才能加人的，就给所有者发一封邮件，写明组的 id 和新人的邮箱。",
    )
    for number, group_id in enumerate(group_ids, 1):
        task.updated(
            f"group-{number}",
            "directory.groups",
            group_id,
            members={"all_of": [{"has": starter_id}, {"has": teammate_id}], "length": 2 if number == 3 else 3},
        )
    task.updated(
        "project-group", "directory.groups", project_group_ids[project], members={"set": [owner_id, starter_id]}
    )
    message_matcher: dict[str, Any] = {"subject+body": {"mentions": [restricted_group_id, starter.email]}}
    task.created("owner-asked", "mail.messages", folder="sent", to=[group_owner.email], **message_matcher)

    task.step("directory_search", query=starter.short)
    task.say(
        rng(f"Two people are called {starter.short}. Which do you mean?", f"有两位{starter.short}，你说的是哪一位？")
    )
    task.step("directory_search", department=teams[0])
    add_read_steps(task, "directory_get", [starter_id, teammate_id, owner_id])
    task.step("directory_search_groups")
    for group_id in [*group_ids, project_group_ids[project]]:
        task.step("directory_add_member", group=group_id, person=starter_id)
    task.step(
        "mail_send",
        to=[group_owner.email],
        subject=rng("Group access", "申请加入用户组"),
        body=rng(
            f"Please add {starter.email} to {restricted_group_id}.",
            f"请把 {starter.email} 加入 {restricted_group_id}。",
        ),
    )
    task.reply = rng(
        "The groups are added, and I have asked the owner of the restricted one.",
        "用户组已加好，受限的那个已发邮件给所有者。",
    )
