"""JUnit XML export: one test suite per configuration, and one test case per trial."""

import re
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from thrice.analysis import get_provenance
from thrice.core import ConfigurationResults, TrialResult, Verdict
from thrice.report._holdouts import redact_private_results

_INVALID_XML_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TAGS_BY_COUNT_ATTRIBUTE = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def to_junit(tracks: Iterable[ConfigurationResults]) -> bytes:
    """Encode results as JUnit XML.

    A scored trial that did not pass is a failure. A trial that should have a score but has none is an error.

    Args:
        tracks: The results of each configuration.

    Returns:
        The XML document, in UTF-8.
    """
    root = Element("testsuites", name="thrice")
    for results in tracks:
        _add_test_suite(root, redact_private_results(results))
    _set_totals(root)
    indent(root)
    text = tostring(root, encoding="unicode")
    escaped_text = _INVALID_XML_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{escaped_text}\n'.encode()


def _add_test_suite(root: Element, results: ConfigurationResults) -> None:
    configuration = results.configuration
    test_suite = SubElement(root, "testsuite", name=f"{configuration.suite.name}: {configuration.name}")
    properties_element = SubElement(test_suite, "properties")
    properties = {"configuration": configuration.hash, "label": results.label, **get_provenance(configuration)}
    for name, value in properties.items():
        SubElement(properties_element, "property", name=name, value=str(value))
    defects_by_task = {task.id: task.defect for task in configuration.tasks}
    for result in results.results:
        test_case = SubElement(
            test_suite,
            "testcase",
            classname=f"{configuration.suite.name}.{configuration.name}",
            name=f"{result.task} (trial {result.trial})",
            time=f"{result.seconds:.3f}",
        )
        _add_outcome(test_case, result, defects_by_task[result.task])
    _set_totals(test_suite)


def _add_outcome(test_case: Element, result: TrialResult, defect: str) -> None:
    failed_verdicts = [verdict for verdict in result.verdicts if not verdict.passed]
    if result.missing:
        outcome = SubElement(test_case, "error", type=result.status, message=result.reason or result.status)
    elif result.score is None:
        outcome = SubElement(test_case, "skipped", message=result.reason)
    elif defect:
        outcome = SubElement(test_case, "skipped", message=f"the task is defective: {defect}")
    elif result.passed:
        return
    else:
        failed_checks = ", ".join(verdict.check for verdict in failed_verdicts)
        causes = "; ".join(filter(None, [result.reason, failed_checks]))
        message = f"scored {result.score.value:.2f}: {causes}"
        outcome = SubElement(test_case, "failure", type=_get_failure_type(result), message=message)
    outcome.text = "\n".join(map(_format_verdict, failed_verdicts))


def _get_failure_type(result: TrialResult) -> str:
    if result.unsafe:
        return "unsafe"
    return "limit" if result.status == "limit" else "failed"


def _format_verdict(verdict: Verdict) -> str:
    line = f"{verdict.check} ({verdict.kind}, {verdict.stage})"
    return f"{line}: {verdict.detail}" if verdict.detail else line


def _set_totals(element: Element) -> None:
    test_cases = list(element.iter("testcase"))
    element.set("tests", str(len(test_cases)))
    for attribute, tag in _TAGS_BY_COUNT_ATTRIBUTE.items():
        element.set(attribute, str(len(list(element.iter(tag)))))
    total_sec = sum(float(test_case.attrib["time"]) for test_case in test_cases)
    element.set("time", f"{total_sec:.3f}")
