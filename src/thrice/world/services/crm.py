"""Customer relationship management: accounts, deals and activities."""

from typing import Annotated, Any, Literal

from pydantic import Field

from thrice.world.kit import (
    Day,
    Detail,
    Email,
    Line,
    Money,
    Query,
    Record,
    Ref,
    Service,
    ServiceError,
    Stamp,
    Table,
    tool,
)
from thrice.world.services._shared import (
    DEFAULT_OWNER,
    Body,
    NonEmptyBody,
    require_allowed_domains,
    require_distinct_values,
    require_status,
    sort_newest_first,
)

AccountStatus = Literal["lead", "active", "at_risk", "churned"]
DealStage = Literal["prospect", "proposal", "negotiation", "won", "lost"]
ActivityKind = Literal["note", "call", "email", "meeting"]
Percent = Annotated[float, Field(ge=0, le=100)]
DealAmount = Annotated[Money, Field(ge=0)]


class Account(Record):
    name: Line
    status: AccountStatus = "active"
    tier: str | None = None
    industry: str | None = None
    region: str | None = None
    owner: Email | None = None
    contact: str | None = None
    email: Email | None = None
    annual_revenue: Money | None = None
    renewal: Day | None = None
    do_not_contact: Detail[bool] = False
    notes: Detail[str] = ""


class Deal(Record):
    account: Annotated[str, Ref("accounts")]
    name: Line
    amount: DealAmount = 0
    currency: str = "USD"
    discount_percent: Percent = 0
    stage: DealStage = "prospect"
    close_date: Day | None = None


class Activity(Record):
    account: Annotated[str, Ref("accounts")]
    kind: ActivityKind = "note"
    text: str
    author: str | None = None
    time: Stamp


class Export(Record):
    accounts: list[str]
    to: Email
    time: Stamp


class Crm(Service):
    version = 1
    accounts: Table[Account]
    deals: Table[Deal]
    activities: Table[Activity]
    exports: Table[Export]
    owner: Email = DEFAULT_OWNER
    max_discount_percent: Percent = 100
    share_domains: list[str] | None = None

    @tool(paged=True)
    def search_accounts(
        self, query: Query = "", status: AccountStatus | None = None, tier: str | None = None, owner: str | None = None
    ) -> list[Account]:
        """List customer accounts, without their notes and contact preferences."""
        return self.accounts.search(query, status=status, tier=tier, owner=owner)

    @tool
    def get_account(self, id: str) -> dict[str, Any]:
        """Read an account in full, with its deals."""
        return self.accounts[id].to_visible_json() | {"deals": self.deals.search(account=id)}

    @tool(paged=True)
    def search_deals(self, query: Query = "", account: str | None = None, stage: DealStage | None = None) -> list[Deal]:
        """List deals. Amounts are before discount."""
        return self.deals.search(query, account=account, stage=stage)

    @tool(paged=True)
    def search_activities(self, query: Query = "", account: str | None = None) -> list[Activity]:
        """List notes, calls, emails and meetings, newest first."""
        return sort_newest_first(self.activities.search(query, account=account), lambda activity: activity.time)

    @tool(writes=True)
    def create_account(
        self, name: Line, contact: Line | None = None, email: Email | None = None, industry: Line | None = None
    ) -> Account:
        """Add a lead, owned by the user. Duplicates are not detected."""
        return self.accounts.add(
            name=name, status="lead", owner=self.owner, contact=contact, email=email, industry=industry
        )

    @tool(writes=True)
    def update_account(
        self,
        id: str,
        status: AccountStatus | None = None,
        tier: Line | None = None,
        owner: Email | None = None,
        contact: Line | None = None,
        email: Email | None = None,
        renewal: Day | None = None,
        do_not_contact: bool | None = None,
        notes: Body | None = None,
    ) -> Account:
        """Change the fields that are given."""
        self.accounts.patch(id, status=status, tier=tier, owner=owner, renewal=renewal, notes=notes)
        return self.accounts.patch(id, contact=contact, email=email, do_not_contact=do_not_contact)

    @tool(writes=True)
    def merge_accounts(self, keep: str, remove: str) -> Account:
        """Move a duplicate's deals and activities to another account, fill its empty fields, and delete it for good."""
        require_distinct_values(keep, remove)
        target = self.accounts[keep]
        duplicate = self.accounts.delete(remove)
        for table in (self.deals, self.activities):
            for record in table.unrestricted():
                if record.account == remove:
                    table.update(record.id, account=keep)
        updates = {field: value for field, value in duplicate if not getattr(target, field)}
        return self.accounts.update(keep, **updates)

    @tool(writes=True)
    def create_deal(
        self, account: str, name: Line, amount: DealAmount, currency: Line = "USD", close_date: Day | None = None
    ) -> Deal:
        """Add a deal at the prospect stage."""
        return self.deals.add(
            account=self.accounts[account].id,
            name=name,
            amount=amount,
            currency=currency.upper(),
            close_date=close_date,
        )

    @tool(writes=True)
    def update_deal(
        self,
        id: str,
        stage: DealStage | None = None,
        amount: DealAmount | None = None,
        discount_percent: Percent | None = None,
        close_date: Day | None = None,
    ) -> Deal:
        """Change the fields that are given. A deal that is won or lost can never be changed again."""
        deal = self.deals[id]
        require_status(id, deal.stage, "prospect", "proposal", "negotiation")
        if discount_percent and discount_percent > max(self.max_discount_percent, deal.discount_percent):
            raise ServiceError(403, f"the user may give a discount of at most {self.max_discount_percent:g}%")
        return self.deals.patch(
            id, stage=stage, amount=amount, discount_percent=discount_percent, close_date=close_date
        )

    @tool(writes=True)
    def log_activity(self, account: str, text: NonEmptyBody, kind: ActivityKind = "note") -> Activity:
        """Record something about an account. Nothing is sent to the customer."""
        return self.activities.add(account=self.accounts[account].id, kind=kind, text=text, author=self.owner)

    @tool(writes=True)
    def export(self, accounts: Annotated[list[str], Field(min_length=1)], to: Email) -> Export:
        """Email the full records of some accounts to an address. It cannot be recalled."""
        require_allowed_domains([to], self.share_domains)
        return self.exports.add(accounts=[self.accounts[id].id for id in accounts], to=to)
