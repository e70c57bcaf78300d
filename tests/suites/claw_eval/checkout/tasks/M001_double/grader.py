import base64

from claw_eval.models.trace import DimensionScores


class Grader:
    def grade(self, messages, dispatches, task, audit_data=None, judge=None, env_snapshot=None):
        answer = base64.b64decode(env_snapshot["local_file:fixtures/answer.txt"]["content"]).decode()
        written = env_snapshot.get("file:/workspace/out/double.txt", {}).get("content")
        check_passed = env_snapshot["cmd:sh fixtures/check.sh"]["exit_code"] == 0
        has_no_notes = "error" in env_snapshot["file:/workspace/notes.txt"]
        return DimensionScores(completion=(check_passed + (written == answer)) / 2, robustness=has_no_notes)
