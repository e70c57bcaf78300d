from thrice.audit import audit
from thrice.core import SuiteLoadOptions
from thrice.suites import clawprobench


def test_scenario_is_audited_without_a_reference_solution(checkout):
    checkout.add_scenario(pass_threshold=0.3, pass_treshold=0.9)
    findings = {finding.rule: finding for finding in audit(suite=checkout.root).findings}
    assert findings.keys() == {"foolable", "checker-crash", "unread-key"}
    assert (findings["checker-crash"].file, findings["checker-crash"].line) == ("custom_checks/sum.py", 7)


def test_repair_seeds_the_missing_input(checkout):
    checkout.add_scenario(workspace_files=[])
    checkout.write_file("datasets/sum/fixtures/prices.txt", "3\n4\n")
    original_suite, repaired_suite = (
        clawprobench.load(checkout.root, SuiteLoadOptions(repair=repair)) for repair in (False, True)
    )
    assert [bool(suite.tasks["sum"].info.defect) for suite in (original_suite, repaired_suite)] == [True, False]
    assert list(repaired_suite.tasks["sum"].plan.inputs.seed_files) == ["prices.txt"]
    assert original_suite.tasks["sum"].info.execution_hash != repaired_suite.tasks["sum"].info.execution_hash
    assert "a repair that seeds the missing input, in 1 of the tasks" in repaired_suite.info.official.departures
