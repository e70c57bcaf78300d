"""Judge requests: building them, sending them, and replaying their responses to graders."""

from thrice.grading.judge._query import consult
from thrice.grading.judge._replay import ReplayJudge
from thrice.grading.judge._rubric import fence, rubric_question
from thrice.grading.judge._transcript import Transcript

__all__ = ["ReplayJudge", "Transcript", "consult", "fence", "rubric_question"]
