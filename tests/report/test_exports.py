import csv
import io
import json
from xml.etree import ElementTree

import pyarrow.parquet as pq
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace

from support.machine import run_thrice
from support.results import SUITE, VIOLATION, build_results_from_codes, simulate_results
from thrice.analysis import leaderboard, profile
from thrice.common import InputError
from thrice.core import TaskInfo
from thrice.report.exports import TrialRow, rows, to_csv, to_jsonl, to_junit, to_markdown, to_parquet

SPECIAL_FRAGMENTS = [*"=+-@;,\"'`|\\<>&\n\r\t\0\x1b\uffff *[]()", "]]>", "<b>", "汉"]
UNTRUSTED_TEXTS = st.lists(st.sampled_from(SPECIAL_FRAGMENTS) | st.text()).map("".join)


def build_results_with_text(text):
    """Return results with `text` in every field that a task or an agent controls."""
    suite = replace(SUITE, exposure="public, access 1", version_changes=[f"{text}v"])
    results = build_results_from_codes("FE", tasks=[TaskInfo(id=f"{text}t")], name=f"{text}n", suite=suite)
    failed_result, unscored_result = results.results
    failed_result.verdicts = [replace(VIOLATION, check=f"{text}c", detail=text)]
    unscored_result.reason = text
    return results


def export_csv_rows(all_results, **dialect):
    return list(csv.reader(io.StringIO(to_csv(all_results).decode("utf-8-sig"), newline=""), **dialect))


def parse_markdown_structure(markdown):
    """Return the type and content of each token, without the content of code spans."""
    blocks = MarkdownIt("commonmark").enable("table").parse(markdown)
    tokens = [token for block in blocks for token in block.children or [block]]
    return [(token.type, "" if token.type == "code_inline" else token.content) for token in tokens]


def test_csv_has_a_byte_order_mark_and_an_empty_score_for_an_unscored_trial():
    all_results = [build_results_from_codes("PE", name="通义")]
    header, *csv_rows = export_csv_rows(all_results)
    records = [dict(zip(header, row, strict=True)) for row in csv_rows]
    assert to_csv(all_results).startswith(b"\xef\xbb\xbf")
    assert [(record["name"], record["score"]) for record in records] == [("通义", "1.0"), ("通义", "")]


@given(UNTRUSTED_TEXTS, st.sampled_from(",;"))
@example('x;"=1+1', ";")
@example("\t=1+1", ",")
def test_csv_escapes_formulas(text, delimiter):
    csv_rows = export_csv_rows([build_results_with_text(text)], delimiter=delimiter)
    assert not [cell for row in csv_rows for cell in row if cell.lstrip().startswith(tuple("=+-@"))]
    if delimiter == ",":
        assert [len(row) for row in csv_rows] == [len(TrialRow.__struct_fields__)] * 3


def test_parquet_matches_jsonl_and_has_a_fixed_schema():
    all_results = [simulate_results(tasks=6, errors=0.2)]
    table = pq.read_table(io.BytesIO(to_parquet(all_results)))
    unscored_table = pq.read_table(io.BytesIO(to_parquet([build_results_from_codes("E")])))
    assert table.to_pylist() == [json.loads(line) for line in to_jsonl(all_results).splitlines()]
    assert table.schema == unscored_table.schema
    column_types = [str(table.schema.field(name).type) for name in ("score", "trial", "status")]
    assert column_types == ["double", "int64", "string"]


def test_junit_distinguishes_failures_errors_and_skips():
    tasks = [TaskInfo(id="a"), TaskInfo(id="b"), TaskInfo(id="c"), TaskInfo(id="d", defect="no fixtures")]
    root = ElementTree.fromstring(to_junit([build_results_from_codes("PFE", "SSS", "FXN", "PFE", tasks=tasks)]))
    outcomes = [test_case[0].tag if len(test_case) else "passed" for test_case in root.iter("testcase")]
    assert outcomes == [
        *("passed", "failure", "error"),
        *("skipped", "skipped", "skipped"),
        *("failure", "skipped", "error"),
        *("skipped", "skipped", "error"),
    ]
    assert [root.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["12", "2", "3", "6"]


@given(UNTRUSTED_TEXTS)
@example("\0\x1b[31m\uffff]]></failure>")
def test_junit_is_well_formed_for_any_agent_text(text):
    root = ElementTree.fromstring(to_junit([build_results_with_text(text)]))
    assert [test_case[0].tag for test_case in root.iter("testcase")] == ["failure", "error"]


@given(UNTRUSTED_TEXTS)
@example("`` @octocat #1 ![x](y) </details>\n\n# big \\|")
def test_agent_text_cannot_change_the_markdown_structure(text):
    expected = parse_markdown_structure(to_markdown([build_results_with_text("x")]))
    assert parse_markdown_structure(to_markdown([build_results_with_text(f"{text}x")])) == expected


def test_markdown_is_truncated_to_a_github_comment_and_keeps_the_metrics():
    markdown = to_markdown([simulate_results("名" * 60 + str(index), tasks=30) for index in range(70)])
    assert 60_000 < len(markdown.encode()) <= 65_536
    assert "Truncated to fit a comment" in markdown
    assert markdown.count("` | 30 |") == 70
    assert markdown.count("<details>") == markdown.count("</details>")


def test_markdown_shows_the_baseline_comparison_and_the_holdout_exposure():
    holdout = replace(SUITE, exposure="sealed, access 2")
    baseline = build_results_from_codes(*["PPP"] * 20, name="old")
    candidate = build_results_from_codes(*["FFF"] * 20, name="new", suite=holdout)
    markdown = to_markdown([candidate], [baseline])
    assert "| score | 100.0 | 0.0 | -100.0 [" in markdown
    assert "**worse**" in markdown
    assert "holdout `sealed, access 2`" in markdown
    assert "frozen versions" not in markdown
    with pytest.raises(InputError, match="none shares its name"):
        to_markdown([candidate], [baseline, build_results_from_codes("P", name="older")])


def test_markdown_lists_version_changes_once_with_the_affected_configurations():
    holdout = replace(SUITE, exposure="private, access 1", version_changes=["todo: 1 to 2", "mail: 3 to 4"])
    markdown = to_markdown(
        [
            build_results_from_codes("P", name="a", suite=holdout),
            build_results_from_codes("P", name="b", suite=holdout),
            build_results_from_codes("P", name="c"),
        ]
    )
    assert markdown.count("frozen versions") == 1
    assert "frozen versions, for `a`, `b`:\n\n- `todo: 1 to 2`\n- `mail: 3 to 4`\n" in markdown


def test_export_command_infers_the_format_from_the_suffix(showcase_run, tmp_path):
    output_path = tmp_path / "new" / "TRIALS.CSV"
    assert run_thrice("export", showcase_run.directory, "--out", output_path).returncode == 0
    assert output_path.read_bytes() == to_csv(showcase_run.tracks)
    process = run_thrice("export", showcase_run.directory, "--format", "xlsx")
    assert process.returncode == 2
    assert "choose from atif, csv" in process.stderr


def test_markdown_reports_a_comparison_without_metrics():
    markdown = to_markdown([build_results_from_codes("EEE")], [build_results_from_codes("PPP")])
    assert "no metrics to compare" in markdown
    assert "Verdict" not in markdown


def test_cost_of_an_agent_with_its_own_model_is_unknown():
    results = build_results_from_codes("PPP", name="own", runtime="python")
    agent = replace(results.configuration.agent, model=None)
    results = replace(results, configuration=replace(results.configuration, agent=agent))
    assert [row.cost for row in rows([results])] == [None] * 3
    agent_profile = profile(results)
    assert agent_profile.efficiency.cost is None
    assert agent_profile.efficiency.tokens is None
    assert agent_profile.spending.agent.cost is None
    ranking = leaderboard([results, build_results_from_codes("PFF", name="priced")])
    assert ranking.cost_unit == "dollars"
    assert [row.name for row in ranking.rows if row.frontier] == ["priced"]
