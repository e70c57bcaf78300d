from claw_eval.models.trace import DimensionScores


class Grader:
    def grade(self, messages, dispatches, task, audit_data=None, judge=None, media_events=None):
        return DimensionScores(completion=[event.modality for event in media_events] == ["image", "document"])
