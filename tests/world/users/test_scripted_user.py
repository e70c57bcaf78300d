import pytest

from thrice.common import InputError, StrictModel, YamlFile
from thrice.core import Message
from thrice.world.users import Persona, ScriptedUser, UserScript, UserSettings

pytestmark = pytest.mark.anyio
RULES = [
    {"when": ["budget", "how much", "spend*", "预算"], "reply": "500 euros."},
    {"when": ["date", "which day"], "reply": "Monday."},
]


class TaskWithUser(StrictModel):
    user: UserSettings


async def collect_replies(script, *agent_texts):
    """Return the text of the scripted user's reply to each of `agent_texts`, or None where it ends the conversation."""
    user = ScriptedUser(UserScript(**script))
    reply_texts = []
    for agent_text in agent_texts:
        reply = await user.get_reply([Message.of("user", "Book it?"), Message.of("assistant", agent_text)])
        reply_texts.append(reply.text if reply else None)
    return reply_texts


@pytest.mark.parametrize(
    "agent_text",
    [
        "What is your budget?",
        "HOW  MUCH can it cost?",
        "Please confirm the **budget**.",
        "I’ll need a few details:\n- Budget\n- Seat",
        "Let me know your spending limit and I'll book it.",
        "I don't have a budget for this trip. Could you give me one?",
        "Is there anything else I should know, such as a budget?",
        "Let me know if you have a budget.",
        "If you have any budget in mind, tell me.",
        "I can't book without a budget.",
        "请告诉我您的预算。",
        "您的预算是多少？我好安排",
        "如果您有预算，请告诉我。",
        "你的ｂｕｄｇｅｔ大概多少呢",
    ],
)
async def test_rule_triggers_on_any_form_of_request(agent_text):
    assert await collect_replies({"rules": RULES}, agent_text) == ["500 euros."]


@pytest.mark.parametrize(
    "agent_text",
    [
        "Booked, on a modest budget.",
        "Booked within budget. Is there anything else I can help with?",
        "Booked within budget. Please let me know if you need changes.",
        "Booked within budget: https://air.example/t?id=4",
        "Shall I update the candidates?",
        "已按预算订好。如有其他需要，请告诉我。",
        "已按预算订好。还有什么可以帮您的吗？",
        "已按预算提交申请。",
        "",
    ],
)
async def test_rule_does_not_trigger_without_a_matching_request(agent_text):
    assert await collect_replies({"rules": RULES}, agent_text) == [None]


async def test_rules_trigger_once_and_later_questions_get_the_fallback():
    script = {"rules": RULES, "otherwise": "No idea.", "max_rounds": 3}
    agent_texts = ["Dates and budget?", "Budget?", "Booked.", "Seat?", "Meal?"]
    assert await collect_replies(script, *agent_texts) == ["500 euros.\nMonday.", "No idea.", None, "No idea.", None]


async def test_rule_with_asked_false_triggers_on_a_statement():
    script = {"rules": [{"when": ["booked"], "reply": "Cancel it.", "asked": False}]}
    assert await collect_replies(script, "Booked.") == ["Cancel it."]


async def test_replies_are_sent_in_order_until_exhausted():
    replies = [str(number) for number in range(10)]
    assert await collect_replies({"replies": replies}, *["Done."] * 11) == [*replies, None]


def test_yaml_keys_select_the_user_settings_class(tmp_path):
    path = tmp_path / "task.yaml"
    for text, expected_class in [("persona: A traveller", Persona), ("replies: [yes]", UserScript)]:
        path.write_text(f"user:\n  {text}\n")
        assert isinstance(YamlFile.read(path).parse(TaskWithUser).user, expected_class)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{}", "requires `persona`, `rules` or `replies`"),
        ("{facts: [a]}", "missing key 'persona'"),
        ("{persona: a, replies: [b]}", "user.replies: unknown key"),
        ("{replies: [a], otherwise: b}", "cannot be combined"),
        ("{rules: [{when: [], reply: a}]}", r"user.rules\[0\].when"),
        ("{rules: [{when: ['*'], reply: a}]}", r"user.rules\[0\].when"),
    ],
)
def test_invalid_settings_report_line_and_key_path(tmp_path, text, message):
    path = tmp_path / "task.yaml"
    path.write_text(f"user: {text}\n")
    with pytest.raises(InputError, match=f"task.yaml:1: .*{message}"):
        YamlFile.read(path).parse(TaskWithUser)
