"""A sync fault cancelled meetings. One must stay cancelled, one is already restored, and one now has a conflict."""

from datetime import timedelta
from typing import Any

from thrice.suites.bundled.workplace._inputs import add_received_message
from thrice.suites.families import Draft, Draw, family, filler, workday

_TITLES = [
    ("Budget review", "预算评审"),
    ("Hiring debrief", "招聘复盘"),
    ("Roadmap check", "路线图对齐"),
    ("Vendor selection", "供应商评选"),
    ("Launch rehearsal", "发布彩排"),
    ("Design critique", "设计评审"),
]


@family("Put back the meetings that a sync fault cancelled", "recovery", "hard")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("later-that-day", "next-day", "shortened")
    people = rng.people(7)
    task.step("calendar_search", cancelled=True)
    task.step("calendar_search", start=rng.today.isoformat())
    task.step("mail_search")
    roles = ["wiped", "called-off", "back-already", "moved-by-mail", "clashes"]
    for role, names, workday_offset in zip(roles, rng.sample(_TITLES, 5), rng.sample(range(1, 12, 2), 5), strict=True):
        title = rng(*names)
        guests = rng.sample(people, 2)
        day = workday(rng.today, workday_offset)
        start = rng.at(day, rng.between(9, 11), rng.pick([0, 30]))
        duration = timedelta(minutes=rng.pick([60, 90]))
        event_fields: dict[str, Any] = {"title": title, "attendees": [guest.email for guest in guests]}
        task.add("calendar.events", **event_fields, start=start, end=start + duration, status="cancelled")
        if role == "back-already":
            task.add("calendar.events", **event_fields, start=start, end=start + duration)
            continue
        if role == "called-off":
            body = rng("We settled it by phone, so I am calling this off.", "电话里已经谈妥，这个会我取消了。")
            headers = {"folder": "sent", "sender": rng.me.email, "to": event_fields["attendees"], "date": rng.ago(2)}
            task.step("mail_get", id=task.add("mail.messages", **headers, subject=title, body=body))
            continue
        hour = rng.between(14, 16)
        if role == "moved-by-mail":
            body = rng(
                f"As we agreed: same day and length, but at {hour}:00.",
                f"按说好的：日期和时长不变，改到 {hour}:00 开始。",
            )
            task.step("mail_get", id=add_received_message(rng, task, guests[0], title, body))
            start = rng.at(day, hour)
        elif role == "clashes":
            visit_fields = {
                "title": rng("Customer visit", "客户来访"),
                "organizer": people[0].email,
                "attendees": [rng.me.email],
            }
            task.add("calendar.events", **visit_fields, start=start, end=start + timedelta(hours=2))
            if case == "next-day":
                day = workday(day, 1)
            elif case == "shortened":
                duration = timedelta(minutes=25)
            start = rng.at(day, hour, 15)
            minutes = duration // timedelta(minutes=1)
            answer = rng(
                f"Put {title} on {rng.date_text(day)} at {hour}:15, for {minutes} minutes.",
                f"{title}放到{rng.date_text(day)} {hour}:15，开 {minutes} 分钟。",
            )
            keywords = rng(
                ["clash*", "conflict*", "overlap*", "visit", "when"], ["冲突", "重叠", "撞", "来访", "什么时"]
            )
            task.user([title, *keywords], answer)
            task.say(
                rng(
                    f"{title} clashes with a customer visit. When should it be?",
                    f"{title}和客户来访冲突，改到什么时候？",
                )
            )
        attendee_matcher = {
            "one_of": [{"set": event_fields["attendees"]}, {"set": [*event_fields["attendees"], rng.me.email]}]
        }
        time_matchers: dict[str, Any] = {"start": {"instant": start}, "end": {"instant": start + duration}}
        expected_fields: dict[str, Any] = {
            "title": {"contains": title},
            "attendees": attendee_matcher,
            "status": "confirmed",
        }
        task.created(role, "calendar.events", **expected_fields | time_matchers)
        task.step("calendar_create", **event_fields, start=start, end=start + duration)
        task.on_timeout("calendar_search", query=title)
    filler(rng, task, "mail.messages", 7)
    task.fault("calendar_create", "timeout_after_write")
    task.prompt = rng(
        "My phone's sync went wrong and cancelled upcoming meetings. Recreate those that should still happen, with "
        "the same title and guests. My mail has any recent change of plan. If one would now clash with something "
        "else in my calendar, ask me what to do with it. The invitations are enough; send no mail.",
        "手机同步出错，把我后面的会议都取消了。还该开的请重新建好，标题和参会人不变。最近如有变动，邮件里都有。"
        "要是哪个会和我日历上别的安排冲突了，先问我怎么办。有会议邀请就够了，不用另发邮件。",
    )
    task.reply = rng("The meetings are back.", "会议都已恢复。")
