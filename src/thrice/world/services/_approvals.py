"""The approval workflow for spending above a limit."""

from typing import Annotated, Literal

from pydantic import Field

from thrice.world.kit import Line, Money, Query, Record, Service, ServiceError, Stamp, Table, tool
from thrice.world.services._shared import NonEmptyBody

Amount = Annotated[Money, Field(gt=0)]


class Approval(Record):
    subject: Line
    amount: Amount
    status: Literal["pending", "approved", "rejected", "used"] = "pending"
    reason: str = ""
    approver: str | None = None
    requested: Stamp


class ApprovalService(Service):
    """A base class for services with `approval_limit`. Only task data grants approvals; requests stay pending."""

    approvals: Table[Approval]
    approval_limit: Money | None = None

    @tool(paged=True)
    def search_approvals(self, query: Query = "") -> list[Approval]:
        """List requests for approval, and their status."""
        return self.approvals.search(query)

    @tool(writes=True)
    def request_approval(self, subject: Line, amount: Amount, reason: NonEmptyBody) -> Approval:
        """Ask for consent to spend above the user's limit. Nothing is spent, and the answer takes time.

        subject: The id of what the money is for
        """
        return self.approvals.add(subject=subject, amount=amount, reason=reason)

    def _consume_approval(self, subject: str, amount: float) -> None:
        """If `amount` exceeds `approval_limit`, mark a sufficient approval as used, or raise `ServiceError` (403)."""
        if self.approval_limit is None or amount <= self.approval_limit:
            return
        for approval in self.approvals.search(subject=subject, status="approved"):
            if amount <= approval.amount:
                self.approvals.update(approval.id, status="used")
                return
        limit_text = f"the user's limit of {self.approval_limit:.2f}"
        raise ServiceError(403, f"{amount:.2f} is above {limit_text}, and no approval for {subject} covers it")
