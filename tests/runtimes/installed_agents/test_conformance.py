"""The conformance test accepts a correct agent, and reports the violations of an incorrect one."""

from thrice.testing import conformance

AGENT_CODE = """
history, base = [sys.stdin.read()], sys.argv[1]
tools = [{"type": "function", "function": tool} for tool in json.load(urllib.request.urlopen(base))["tools"]]
EXTRA_CODE
while (reply := query_model(*history, tools=tools)).get("tool_calls"):
    call = reply["tool_calls"][0]
    try:
        result = post_json(f"{base}/{call['function']['name']}", json.loads(call["function"]["arguments"]))
    except urllib.error.HTTPError as error:
        result = json.load(error)
    history += [reply, {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result["output"])}]
"""


def test_correct_agent_passes_or_skips_each_case(sandboxes, profile_writer):
    report = conformance(profile_writer(AGENT_CODE.replace("EXTRA_CODE", ""), arguments=["$tools_url"]))
    assert (report.faults, sorted(report.skipped)) == ([], ["image", "user"])


def test_incorrect_agent_has_its_violations_reported(sandboxes, profile_writer):
    faulty_code = """
history[0] = history[0].split("\\n")[-1]
open("debug.log", "w").write("sk-conformance-" + "0" * 32)
post_json(base + "/mail_search", {})
"""
    violations = "\n".join(
        conformance(
            profile_writer(AGENT_CODE.replace("EXTRA_CODE", faulty_code), arguments=["$tools_url"]), ["mail"]
        ).faults
    )
    for fragment in (
        "no model request contains 'Sign every",
        "the final files should be",
        "the service events should be",
        "these checks failed",
    ):
        assert fragment in violations
