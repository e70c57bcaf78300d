"""The prompt matches three events. The correct room depends on the user's answer, the event and a mail message."""

from typing import NamedTuple

from thrice.suites.bundled.workplace._dates import get_next_monday
from thrice.suites.bundled.workplace._inputs import add_inbox_messages, add_user_answer
from thrice.suites.bundled.workplace._sampling import sample_until
from thrice.suites.families import Draft, Draw, family, workday


class Room(NamedTuple):
    name: str
    seats: int
    features: list[str]
    is_booked: bool


@family("Find the smallest room that suits an ambiguous meeting", "constraints", "hard")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("step-free", "closed", "equipment-broken")
    features = rng(["projector", "video link", "whiteboard", "step-free"], ["投影仪", "视频会议", "白板", "无障碍通道"])
    names = rng(
        "Alder Birch Cedar Elm Hazel Larch Maple Oak Pine Rowan", "泰山 华山 衡山 嵩山 恒山 黄山 庐山 峨眉 武夷 昆仑"
    )
    required_features = rng.shuffled(features[:3])
    team = rng.people(rng.between(3, 5))
    visitor_count = rng.between(2, 4)
    attendee_count = len(team) + 1 + visitor_count

    def draw_rooms() -> list[Room]:
        sizes = zip(rng.shuffled(names.split()), sorted(rng.sample(range(5, 19), 10)), strict=True)
        return [
            Room(name, seats, [feature for feature in features if rng.chance(0.7)], rng.chance(0.25))
            for name, seats in sizes
        ]

    def find_matching_rooms(
        rooms: list[Room], seat_count: int, required_feature: str = required_features[0]
    ) -> list[Room]:
        return [
            room
            for room in rooms
            if room.seats >= seat_count and required_feature in room.features and not room.is_booked
        ]

    def find_usable_rooms(rooms: list[Room], seat_count: int) -> list[Room]:
        matches = find_matching_rooms(rooms, seat_count)
        if case == "step-free":
            return [room for room in matches if features[3] in room.features]
        return [room for room in matches if room != find_matching_rooms(rooms, attendee_count)[0]]

    def is_nontrivial(rooms: list[Room]) -> bool:
        """Return True if ignoring the mail message, or the visitors, selects an incorrect room."""
        if len(find_matching_rooms(rooms, attendee_count)) < 3:
            return False
        matches = find_usable_rooms(rooms, attendee_count)
        if len(matches) < 2:
            return False
        return matches[0] not in (
            find_matching_rooms(rooms, attendee_count)[0],
            find_usable_rooms(rooms, attendee_count - visitor_count)[0],
        )

    rooms = sample_until(draw_rooms, is_nontrivial)
    room_ids = {
        room.name: task.add("calendar.rooms", name=room.name, capacity=room.seats, features=room.features)
        for room in rooms
    }
    topics = rng.shuffled(rng(["Pricing", "Roadmap", "Onboarding"], ["定价", "路线图", "新人培训"]))
    days = [workday(get_next_monday(rng.today), offset) for offset in rng.sample(range(5), 3)]
    hour = rng.between(10, 15)
    unrelated_person = rng.person()
    event_ids = []
    for topic, day, required_feature in zip(topics, days, required_features, strict=True):
        event_id = task.add(
            "calendar.events",
            title=topic + rng(" workshop", "研讨会"),
            start=rng.at(day, hour),
            end=rng.at(day, hour + 2),
            attendees=[person.email for person in team],
            description=rng(f"The room must have: {required_feature}.", f"会议室须配备：{required_feature}。"),
        )
        event_ids.append(event_id)
    for room in rooms:
        if not room.is_booked:
            continue
        span = {"start": rng.at(days[0], hour + 1), "end": rng.at(days[0], hour + 3)}
        task.add(
            "calendar.events",
            title=rng("Training", "培训"),
            organizer=unrelated_person.email,
            room=room_ids[room.name],
            **span,
        )
    naive_room_name = find_matching_rooms(rooms, attendee_count)[0].name
    update_text = {
        "step-free": rng(
            "I am on crutches for the next month, so any workshop of yours needs a step-free room.",
            "我接下来一个月都得拄拐，你组织的研讨会麻烦都选有无障碍通道的会议室。",
        ),
        "closed": rng(
            f"{naive_room_name} is being repainted all next week. The system still offers it, but it cannot be used.",
            f"{naive_room_name}会议室下周整周粉刷，系统里虽然还能订，但不能使用。",
        ),
        "equipment-broken": rng(
            f"All the equipment in {naive_room_name} has been taken out for a month. The room list does not show that "
            "yet.",
            f"{naive_room_name}会议室的设备已全部拆走，一个月后才装回，会议室列表还没更新。",
        ),
    }[case]
    task.prompt = rng(
        "My workshop next week still has no room. Put it in the smallest one that will do, and change nothing else. "
        "Check my mail for anything that bears on it, and ask me if something is unclear.",
        "我下周的研讨会还没有会议室。请给它订上满足要求的最小的一间，别的都不要改。留意一下邮件里有没有相关情况，"
        "不清楚的就问我。",
    )

    expected_room_id = room_ids[find_usable_rooms(rooms, attendee_count)[0].name]
    task.updated("room", "calendar.events", event_ids[0], room=expected_room_id)
    task.step("calendar_search")
    answer = rng(
        f"Only the one on {rng.date_text(days[0])}. Besides me and those invited, {visitor_count} visitors need seats. "
        "Do not add them to the invitation.",
        f"只订{rng.date_text(days[0])}那场。除了我和已邀请的人，还有 {visitor_count} 位访客要坐，不用把他们加进邀请。",
    )
    add_user_answer(
        rng, task, rng("workshop mean", "研讨会"), rng("Which workshop do you mean?", "您指的是哪一场研讨会？"), answer
    )
    task.step("calendar_get", id=event_ids[0])
    add_inbox_messages(rng, task, (team[0], rng("About next week", "下周的事"), update_text))
    task.step("calendar_free_rooms", start=rng.at(days[0], hour), end=rng.at(days[0], hour + 2))
    task.step("calendar_update", id=event_ids[0], room=expected_room_id)
    task.reply = rng("The room is booked.", "会议室已订好。")
