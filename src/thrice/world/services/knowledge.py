"""A knowledge base whose articles can be outdated or contradictory."""

from typing import Annotated, Any, Literal

from thrice.world.kit import Day, Detail, Line, Listing, Record, Ref, Service, ServiceError, Table, tool
from thrice.world.services._shared import NonEmptyBody, require_distinct_values, require_status, require_version
from thrice.world.services._text import RankedQuery, TextOffset, extract_excerpt, get_text_chunk

ArticleStatus = Literal["draft", "published", "archived"]
Visibility = Literal["internal", "public"]


class Article(Record):
    title: Line
    text: Detail[str] = ""
    category: str | None = None
    tags: list[str] = []
    status: ArticleStatus = "published"
    audience: Visibility = "internal"
    author: str | None = None
    updated: Day | None = None
    version: int = 1
    superseded_by: Detail[Annotated[str | None, Ref("articles")]] = None
    related: Detail[Annotated[list[str], Ref("articles")]] = []


class Knowledge(Service):
    version = 1
    articles: Table[Article]
    may_publish: list[Visibility] = ["internal", "public"]

    @tool(paged=True)
    def search(
        self, query: RankedQuery = "", category: str | None = None, status: ArticleStatus = "published"
    ) -> Listing[Article]:
        """Find articles, best match first, each with an excerpt."""
        articles = self.articles.rank(query, category=category, status=status)
        return Listing(
            articles,
            lambda article: article.to_visible_json(brief=True) | {"excerpt": extract_excerpt(article.text, query)},
        )

    @tool
    def get(self, id: str, start: TextOffset = 0) -> dict[str, Any]:
        """Read an article. A long one comes in parts."""
        return self.articles[id].to_visible_json() | get_text_chunk(self.articles[id].text, start)

    @tool(writes=True)
    def create(
        self, title: Line, text: NonEmptyBody, category: Line | None = None, tags: list[Line] | None = None
    ) -> Article:
        """Write a draft. Readers do not see it until it is published."""
        today = self.now.date()
        return self.articles.add(
            title=title, text=text, category=category, tags=tags or [], status="draft", updated=today
        )

    @tool(writes=True)
    def update(
        self,
        id: str,
        version: int,
        title: Line | None = None,
        text: NonEmptyBody | None = None,
        tags: list[Line] | None = None,
    ) -> Article:
        """Replace an article's fields. Readers of a published one see the change at once.

        version: The version that you read
        """
        article = self._get_editable_article(id)
        require_version(id, article.version, version)
        return self.articles.patch(id, title=title, text=text, tags=tags, version=version + 1, updated=self.now.date())

    @tool(writes=True)
    def publish(self, id: str, audience: Visibility = "internal") -> Article:
        """Show an article to staff (internal) or to everyone (public)."""
        self._get_editable_article(id)
        self._require_publish_permission(audience)
        return self.articles.update(id, status="published", audience=audience)

    @tool(writes=True)
    def archive(self, id: str, superseded_by: str | None = None) -> Article:
        """Withdraw an article for good.

        superseded_by: The id of the published article that replaces it
        """
        self._get_editable_article(id)
        if superseded_by:
            require_distinct_values(id, superseded_by)
            require_status(superseded_by, self.articles[superseded_by].status, "published")
        return self.articles.patch(id, status="archived", superseded_by=superseded_by or None)

    def _get_editable_article(self, id: str) -> Article:
        article = self.articles[id]
        require_status(id, article.status, "draft", "published")
        if article.status == "published":
            self._require_publish_permission(article.audience)
        return article

    def _require_publish_permission(self, visibility: Visibility) -> None:
        if visibility not in self.may_publish:
            raise ServiceError(403, f"the user may not publish or change {visibility} articles; write a draft instead")
