"""Creation of a task from a template, a recorded trial or a description."""

from thrice.audit.authoring._drafting import DraftResult, accept_draft, draft_task
from thrice.audit.authoring._from_trial import create_task_from_trial
from thrice.audit.authoring._scaffold import TemplateKind, create_scaffold

__all__ = ["DraftResult", "TemplateKind", "accept_draft", "create_scaffold", "create_task_from_trial", "draft_task"]
