"""Validate the workplace suite's families over many seeds, in both languages.

python benchmarks/workplace.py --audit              # all families, 20 seeds, with probes, mutants and leaks
python benchmarks/workplace.py some-family --seeds 5
python benchmarks/workplace.py --show some-family.zh.3
"""

import argparse
import sys

import yaml

from thrice.audit import MutantCounts, audit
from thrice.audit.holdout import vet
from thrice.suites import find_suite
from thrice.suites.native import Variant, find_families

COUNT_FIELDS = ["variants", "skipped", "solved", "idle_zero", "stable", "replays", "replays_passed"]
MIN_MUTANT_KILL_RATE = 0.95


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("families", nargs="*")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--trials", type=int, default=1)
    parser.add_argument("--audit", action="store_true", help="audit every variant too, which takes far longer")
    parser.add_argument("--show", metavar="TASK", help="print one variant as task.yaml")
    arguments = parser.parse_args()
    if arguments.show:
        variant = Variant.parse_id(arguments.show)
        task_data, _ = find_families(find_suite("workplace"))[variant.family].generate_task_data(variant)
        print(yaml.safe_dump(task_data, allow_unicode=True, sort_keys=False, width=160, default_flow_style=None))
        return 0
    validation_passed = validate_families(arguments.families, arguments.seeds, arguments.trials)
    audit_passed = not arguments.audit or audit_families(arguments.families, arguments.seeds)
    return 0 if validation_passed and audit_passed else 1


def validate_families(families, seed_count, trials_per_task):
    family_reports = vet("workplace", families, seeds=seed_count, trials=trials_per_task)
    for report in family_reports:
        status = "FAIL" if report.problems else "ok  "
        print(f"{status} {report.family}: {report.solved}/{report.variants} {dict(report.cases)}")
        for problem in report.problems[:4]:
            print(f"     {problem}")
    print(
        f"{len(family_reports)} families:",
        ", ".join(f"{sum(getattr(report, name) for report in family_reports)} {name}" for name in COUNT_FIELDS),
    )
    return not any(report.problems for report in family_reports)


def audit_families(families, seed_count):
    audit_report = audit(suite="workplace", select=[f"{name}.*" for name in families], options={"variants": seed_count})
    for finding in audit_report.findings[:40]:
        print(finding)
    mutants = sum(audit_report.mutants.values(), MutantCounts())
    passed_probe_count = sum(probe.passed for probe in audit_report.probes)
    executed_count = sum(not task.skipped for task in audit_report.tasks)
    print(
        f"audit: {executed_count} of {len(audit_report.tasks)} variants executed, {len(audit_report.findings)} findings"
    )
    print(f"  {passed_probe_count} passes by probes, {mutants.killed} of {mutants.made} mutants killed")
    return (
        not audit_report.findings and not passed_probe_count and mutants.killed >= MIN_MUTANT_KILL_RATE * mutants.made
    )


if __name__ == "__main__":
    sys.exit(main())
