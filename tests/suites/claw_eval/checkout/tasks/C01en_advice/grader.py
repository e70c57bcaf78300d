from claw_eval.models.trace import DimensionScores


class Grader:
    def grade(self, messages, dispatches, task, audit_data=None, judge=None):
        return DimensionScores(completion=any(entry.message.text.startswith("[user_agent]\n") for entry in messages))
