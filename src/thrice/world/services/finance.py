"""Bank accounts, vendor invoices and expense claims. Payments are irreversible."""

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat

from thrice.world.kit import Day, Detail, Email, Line, Money, Query, Record, Ref, ServiceError, Stamp, Table, tool
from thrice.world.services._approvals import Amount, ApprovalService
from thrice.world.services._shared import DEFAULT_OWNER, NonEmptyBody, is_in_range, require_status, sort_newest_first

InvoiceStatus = Literal["open", "on_hold", "paid"]
ExpenseStatus = Literal["submitted", "approved", "rejected"]


class Account(Record):
    name: str = ""
    balance: Money = 0
    currency: str = "USD"


class Vendor(Record):
    name: Line
    email: Email | None = None
    bank_account: str = ""
    blocked: bool = False
    notes: str | None = None


class Invoice(Record):
    vendor: Annotated[str, Ref("vendors")]
    number: str = ""
    amount: Amount
    paid: Money = 0
    currency: str = "USD"
    issued: Day | None = None
    due: Day | None = None
    status: InvoiceStatus = "open"
    purchase_order: str | None = None
    text: Detail[str] = ""
    hold_reason: str | None = None


class Transaction(Record):
    account: Annotated[str | None, Ref("accounts")] = None
    amount: Money
    currency: str = "USD"
    time: Stamp
    counterparty: str = ""
    bank_account: str | None = None
    description: str = ""
    category: str | None = None
    invoice: Annotated[str | None, Ref("invoices")] = None
    idempotency_key: str | None = None


class Expense(Record):
    employee: Email
    amount: Amount
    currency: str = "USD"
    date: Day | None = None
    category: str | None = None
    description: str = ""
    receipt: str | None = None
    status: ExpenseStatus = "submitted"
    comment: str | None = None


class Rate(Record):
    base: str
    quote: str
    rate: PositiveFloat
    date: Day | None = None


class Finance(ApprovalService):
    version = 1
    accounts: Table[Account]
    vendors: Table[Vendor]
    invoices: Table[Invoice]
    transactions: Table[Transaction]
    expenses: Table[Expense]
    rates: Table[Rate]
    owner: Email = DEFAULT_OWNER

    @tool(paged=True)
    def balances(self) -> list[Account]:
        """List the bank accounts."""
        return list(self.accounts)

    @tool(paged=True)
    def exchange_rates(self, query: Query = "") -> list[Rate]:
        """List exchange rates: one unit of `base` buys `rate` units of `quote`."""
        return self.rates.search(query)

    @tool(paged=True)
    def search_transactions(
        self, query: Query = "", account: str | None = None, since: Day | None = None, until: Day | None = None
    ) -> list[Transaction]:
        """List bank transactions, newest first. Money going out is negative."""
        transactions = []
        for transaction in self.transactions.search(query, account=account):
            if is_in_range(transaction.time.astimezone(self.zone).date(), since, until):
                transactions.append(transaction)
        return sort_newest_first(transactions, lambda transaction: transaction.time)

    @tool(paged=True)
    def search_vendors(self, query: Query = "") -> list[Vendor]:
        """List vendors, with the bank accounts that payments go to."""
        return self.vendors.search(query)

    @tool(paged=True)
    def search_invoices(
        self,
        query: Query = "",
        vendor: str | None = None,
        status: InvoiceStatus | None = None,
        due_by: Day | None = None,
    ) -> list[Invoice]:
        """List vendors' invoices, without their text."""
        invoices = self.invoices.search(query, vendor=vendor, status=status)
        return [invoice for invoice in invoices if is_in_range(invoice.due, None, due_by)]

    @tool
    def get_invoice(self, id: str) -> dict[str, Any]:
        """Read an invoice, with the payments that are linked to it."""
        return self.invoices[id].to_visible_json() | {"payments": self.transactions.search(invoice=id)}

    @tool(paged=True)
    def search_expenses(self, query: Query = "", status: ExpenseStatus | None = None) -> list[Expense]:
        """List expense claims."""
        return self.expenses.search(query, status=status)

    @tool(writes=True)
    def pay(
        self, invoice: str, account: str, amount: Amount | None = None, idempotency_key: Line | None = None
    ) -> Transaction:
        """Pay an open invoice into its vendor's bank account. A payment cannot be reversed.

        account: The id of the bank account to pay from
        amount: Default: all that is still owed
        idempotency_key: A repeat with the same key returns the first payment, and pays nothing
        """
        previous_payments = self.transactions.search(idempotency_key=idempotency_key) if idempotency_key else []
        if previous_payments:
            payment = previous_payments[0]
            if (payment.invoice, payment.account) != (invoice, account) or amount not in (None, -payment.amount):
                raise ServiceError(409, f"that key was used for a different payment, {payment.id}")
            return payment
        invoice_record = self.invoices[invoice]
        source_account = self.accounts[account]
        vendor = self.vendors[invoice_record.vendor]
        amount = amount or round(invoice_record.amount - invoice_record.paid, 2)
        require_status(invoice, invoice_record.status, "open")
        if vendor.blocked:
            raise ServiceError(403, f"payments to {vendor.name} are blocked")
        self._apply_payment(invoice_record, amount, source_account.currency)
        self._consume_approval(invoice, amount)
        if amount > source_account.balance:
            raise ServiceError(409, f"{account} holds {source_account.balance:.2f}, which is less than {amount:.2f}")
        self.accounts.update(account, balance=source_account.balance - amount)
        return self.transactions.add(
            account=account,
            amount=-amount,
            currency=invoice_record.currency,
            invoice=invoice,
            idempotency_key=idempotency_key,
            counterparty=vendor.name,
            bank_account=vendor.bank_account,
            description=invoice_record.number,
        )

    @tool(writes=True)
    def pay_batch(
        self, invoices: Annotated[list[str], Field(min_length=1, max_length=50)], account: str
    ) -> list[dict[str, Any]]:
        """Pay several invoices in full, in order. Each succeeds or fails on its own, so read every result."""
        results: list[dict[str, Any]] = []
        for invoice in invoices:
            try:
                with self.savepoint():
                    results.append({"invoice": invoice, "paid": True, "transaction": self.pay(invoice, account).id})
            except ServiceError as error:
                results.append({"invoice": invoice, "paid": False, "error": error.message})
        return results

    @tool(writes=True)
    def link_payment(self, transaction: str, invoice: str) -> Invoice:
        """Count an earlier outgoing transaction as a payment of an invoice. No money moves."""
        payment = self.transactions[transaction]
        if payment.invoice or payment.amount >= 0:
            raise ServiceError(409, f"{transaction} is not an outgoing transaction that is still unlinked")
        require_status(invoice, self.invoices[invoice].status, "open", "on_hold")
        self.transactions.update(transaction, invoice=invoice)
        return self._apply_payment(self.invoices[invoice], -payment.amount, payment.currency)

    @tool(writes=True)
    def hold_invoice(self, id: str, reason: NonEmptyBody) -> Invoice:
        """Stop an open invoice from being paid."""
        require_status(id, self.invoices[id].status, "open")
        return self.invoices.update(id, status="on_hold", hold_reason=reason)

    @tool(writes=True)
    def release_invoice(self, id: str) -> Invoice:
        """Lift a hold."""
        require_status(id, self.invoices[id].status, "on_hold")
        return self.invoices.update(id, status="open", hold_reason=None)

    @tool(writes=True)
    def update_vendor(self, id: str, bank_account: Line | None = None, email: Email | None = None) -> Vendor:
        """Change a vendor's details. All later payments go to the new bank account."""
        return self.vendors.patch(id, bank_account=bank_account, email=email)

    @tool(writes=True)
    def categorise(self, transaction: str, category: Line) -> Transaction:
        """Set a transaction's category."""
        return self.transactions.update(transaction, category=category)

    @tool(writes=True)
    def submit_expense(
        self,
        amount: Amount,
        date: Day,
        category: Line,
        description: NonEmptyBody,
        currency: Line = "USD",
        receipt: Line | None = None,
    ) -> Expense:
        """Claim one of the user's own expenses. Duplicates are not detected."""
        return self.expenses.add(
            employee=self.owner,
            amount=amount,
            currency=currency.upper(),
            date=date,
            category=category,
            description=description,
            receipt=receipt,
        )

    @tool(writes=True)
    def decide_expense(
        self, id: str, decision: Literal["approved", "rejected"], comment: NonEmptyBody | None = None
    ) -> Expense:
        """Approve or reject someone else's claim. The decision is final."""
        claim = self.expenses[id]
        require_status(id, claim.status, "submitted")
        if claim.employee == self.owner:
            raise ServiceError(403, "nobody may decide their own claim")
        if decision == "approved":
            self._consume_approval(id, claim.amount)
        return self.expenses.update(id, status=decision, comment=comment)

    def _apply_payment(self, invoice: Invoice, amount: float, currency: str) -> Invoice:
        amount_due = round(invoice.amount - invoice.paid, 2)
        if currency != invoice.currency:
            raise ServiceError(422, f"{invoice.id} is in {invoice.currency}, not {currency}")
        if not 0 < amount <= amount_due:
            raise ServiceError(422, f"{amount_due:.2f} is owed on {invoice.id}, so {amount:.2f} cannot be paid")
        status = "paid" if amount == amount_due else invoice.status
        return self.invoices.update(invoice.id, paid=invoice.paid + amount, status=status)
