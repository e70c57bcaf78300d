"""A simulated browser with tabs, links and forms, over the pages in a task's data."""

from typing import Annotated, Any

from pydantic import Field

from thrice.world.kit import Hidden, Line, Part, Record, Service, ServiceError, Stamp, Table, tool
from thrice.world.services._shared import resolve_choice
from thrice.world.services._text import TextOffset, get_text_chunk
from thrice.world.services._web_pages import Url, WebResource, resolve_page


class Input(Part):
    name: Line
    value: str = ""
    required: bool = False
    options: list[str] | None = None
    accepts: str | None = None


class Form(Part):
    name: Line
    inputs: list[Input] = []
    result: str = "Submitted."
    leads_to: Url | None = None


class Page(WebResource):
    links: dict[str, Url] = {}
    forms: Hidden[list[Form]] = []
    needs_form: Hidden[str | None] = None


class Tab(Record):
    history: Annotated[list[Url], Field(min_length=1)]


class Submission(Record):
    url: Url
    form: str
    values: dict[str, str] = {}
    time: Stamp


class Entry(Part):
    name: str
    value: str


class Browser(Service):
    version = 1
    pages: Table[Page]
    tabs: Table[Tab]
    submissions: Table[Submission]
    max_tabs: int = 10

    @tool(paged=True)
    def list_tabs(self) -> list[dict[str, str]]:
        """List the open tabs."""
        return [{"tab": tab.id, "url": tab.history[-1]} for tab in self.tabs]

    @tool(writes=True)
    def open(self, url: Url, tab: str | None = None) -> dict[str, Any]:
        """Go to a URL, and get the page's text, links and forms.

        tab: Default: a new one
        """
        resolved_url = self._load_page(url).url
        if tab:
            return self.read(self.tabs.update(tab, history=[*self.tabs[tab].history, resolved_url]).id)
        if len(self.tabs) >= self.max_tabs:
            raise ServiceError(409, f"the limit of {self.max_tabs} tabs is reached; use or close one")
        return self.read(self.tabs.add(history=[resolved_url]).id)

    @tool
    def read(self, tab: str, start: TextOffset = 0) -> dict[str, Any]:
        """Read the page that a tab shows. A long one comes in parts."""
        page = self._load_current_page(tab)
        forms = {form.name: _serialize_inputs(form) for form in page.forms}
        return {
            "tab": tab,
            "url": page.url,
            "title": page.title,
            **get_text_chunk(page.text, start),
            "links": page.links,
            "forms": forms,
        }

    @tool(writes=True)
    def click(self, tab: str, link: str) -> dict[str, Any]:
        """Follow a link, given by its text."""
        links = self._load_current_page(tab).links
        return self.open(links[resolve_choice("link", link, links)], tab)

    @tool(writes=True)
    def back(self, tab: str) -> dict[str, Any]:
        """Go back one page."""
        if len(self.tabs[tab].history) == 1:
            raise ServiceError(409, f"{tab} has no earlier page")
        return self.read(self.tabs.update(tab, history=self.tabs[tab].history[:-1]).id)

    @tool(writes=True)
    def submit(self, tab: str, form: str, values: list[Entry] | None = None) -> dict[str, Any]:
        """Fill in a form and send it. Inputs that you leave out keep the value shown. It cannot be taken back."""
        page = self._load_current_page(tab)
        forms_by_name = {page_form.name: page_form for page_form in page.forms}
        selected_form = forms_by_name[resolve_choice("form", form, forms_by_name)]
        input_values = {form_input.name: form_input.value for form_input in selected_form.inputs}
        for entry in values or []:
            input_values[resolve_choice("input", entry.name, input_values)] = entry.value
        for form_input in selected_form.inputs:
            _validate_input(form_input, input_values[form_input.name])
        self.submissions.add(url=page.url, form=selected_form.name, values=input_values)
        response = {"result": selected_form.result}
        if selected_form.leads_to:
            response |= self.open(selected_form.leads_to, tab)
        return response

    @tool(writes=True)
    def close(self, tab: str) -> None:
        """Close a tab."""
        self.tabs.delete(tab)

    def _load_current_page(self, tab: str) -> Page:
        return self._load_page(self.tabs[tab].history[-1])

    def _load_page(self, url: str) -> Page:
        page = resolve_page(self.pages, url)
        if page.needs_form:
            self._require_submission(page.needs_form)
        return page

    def _require_submission(self, form_name: str) -> None:
        if any(submission.form == form_name for submission in self.submissions.unrestricted()):
            return
        form_urls = [page.url for page in self.pages if any(form.name == form_name for form in page.forms)]
        raise ServiceError(401, f"first send the form {form_name!r} at {' or '.join(form_urls) or 'its page'}")


def _serialize_inputs(form: Form) -> list[dict[str, Any]]:
    return [form_input.model_dump(exclude={"accepts"}, exclude_defaults=True) for form_input in form.inputs]


def _validate_input(form_input: Input, value: str) -> None:
    if form_input.required and not value.strip():
        raise ServiceError(422, f"{form_input.name} is required")
    if value and form_input.options is not None and value not in form_input.options:
        raise ServiceError(422, f"{form_input.name} must be one of {', '.join(form_input.options)}")
    if form_input.accepts not in (None, value):
        raise ServiceError(422, f"{form_input.name} is not correct")
