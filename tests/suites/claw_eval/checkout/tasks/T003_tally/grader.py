from claw_eval.models.trace import DimensionScores


class Grader:
    def grade(self, messages, dispatches, task, audit_data=None, judge=None):
        return DimensionScores(completion=int(messages[-1].message.text) == 8, robustness=1)
