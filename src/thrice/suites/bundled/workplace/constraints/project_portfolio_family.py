"""Select the best projects under two limits and pairwise constraints. Greedy selection is not optimal."""

from textwrap import dedent
from typing import NamedTuple

from thrice.suites.bundled.workplace._sampling import sample_until
from thrice.suites.families import Draft, Draw, family

PROPOSAL_COUNT = 16
SOLVER_COMMAND = dedent("""\
    python3 - <<'END'
    import csv, json
    rows = [r for r in csv.DictReader(open("proposals.csv")) if r["id"] in {eligible!r}]
    sets = [([], 0, 0, 0)]
    for r in rows:
        grown = [(s + [r], c + int(r["cost"]), w + int(r["weeks"]), b + int(r["benefit"])) for s, c, w, b in sets]
        sets += [each for each in grown if each[1] <= {budget} and each[2] <= {weeks}]
    for chosen, *_ in sorted(sets, key=lambda each: -each[3]):
        ids = [r["id"] for r in chosen]
        if {forced!r} in ["", *ids] and all(r["needs"] in ["", *ids] and r["not_with"] not in ids for r in chosen):
            break
    json.dump(dict(funded=ids), open("decision.json", "w"))
    END""")


class Proposal(NamedTuple):
    cost: int
    weeks: int
    benefit: int


class Portfolio(NamedTuple):
    benefit: int
    mask: int
    """Bit `i` is set if proposal `i` is funded."""


class PortfolioProblem(NamedTuple):
    proposals: list[Proposal]
    affected_index: int
    """The proposal that is mandatory or withdrawn, in those cases."""
    portfolios: list[Portfolio]
    """The feasible portfolios after the committee's decision, best first."""
    naive_mask: int
    """The best portfolio if the committee's decision is ignored."""


def is_funded(mask: int, index: int) -> bool:
    return bool(mask >> index & 1)


def satisfies_constraints(mask: int) -> bool:
    """Return True if proposal 0 is funded only with 1, proposal 2 only with 3, and at most one of 4 and 5."""
    return mask & 0b11 != 0b01 and mask & 0b1100 != 0b0100 and mask & 0b110000 != 0b110000


def rank_portfolios(proposals: list[Proposal], budget: int, max_weeks: int) -> list[Portfolio]:
    """Return every feasible subset of `proposals`, in descending order of benefit."""
    subsets = [(0, 0, 0, 0)]
    for index, (added_cost, added_weeks, added_benefit) in enumerate(proposals):
        subsets += [
            (cost + added_cost, weeks + added_weeks, benefit + added_benefit, mask | 1 << index)
            for cost, weeks, benefit, mask in subsets
            if cost + added_cost <= budget and weeks + added_weeks <= max_weeks
        ]
    feasible = [Portfolio(benefit, mask) for _, _, benefit, mask in subsets if satisfies_constraints(mask)]
    return sorted(feasible, reverse=True)


def select_greedy_mask(proposals: list[Proposal], portfolios: list[Portfolio]) -> int:
    """Add proposals in descending order of benefit per cost, whenever the result is one of `portfolios`."""
    feasible_masks = {portfolio.mask for portfolio in portfolios}
    mask = 0
    for index in sorted(range(PROPOSAL_COUNT), key=lambda i: -proposals[i].benefit * 10_000 // proposals[i].cost):
        if mask | 1 << index in feasible_masks:
            mask |= 1 << index
    return mask


@family("Choose the best projects under a budget and a staffing limit", "constraints", "expert")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("budget-cut", "mandatory", "withdrawn")
    project_ids = [rng.id("P", 3) for _ in range(PROPOSAL_COUNT)]
    budget = rng.between(280, 320, 10)
    weeks = rng.between(44, 50)
    budget_cut = rng.between(30, 50, 10)

    def draw_problem() -> PortfolioProblem:
        costs = [rng.between(35, 95) for _ in project_ids]
        proposals = [Proposal(cost, rng.between(5, 15), cost * 2 + rng.between(0, 90)) for cost in costs]
        portfolios = rank_portfolios(proposals, budget, weeks)
        naive_mask = portfolios[0].mask
        # Withdraw a proposal that the naive portfolio funds, or mandate one that it omits.
        candidates = [index for index in range(PROPOSAL_COUNT) if is_funded(naive_mask, index) == (case == "withdrawn")]
        affected_index = rng.pick(candidates)
        if case == "budget-cut":
            portfolios = rank_portfolios(proposals, budget - budget_cut, weeks)
        else:
            is_mandatory = case == "mandatory"
            portfolios = [
                portfolio for portfolio in portfolios if is_funded(portfolio.mask, affected_index) == is_mandatory
            ]
        return PortfolioProblem(proposals, affected_index, portfolios, naive_mask)

    def is_nontrivial(problem: PortfolioProblem) -> bool:
        best, second = problem.portfolios[:2]
        greedy_mask = select_greedy_mask(problem.proposals, problem.portfolios)
        return best.benefit > second.benefit and best.mask not in (problem.naive_mask, greedy_mask)

    proposals, affected_index, portfolios, _ = sample_until(draw_problem, is_nontrivial)
    constraint_columns = {
        0: f"{project_ids[1]},",
        2: f"{project_ids[3]},",
        4: f",{project_ids[5]}",
        5: f",{project_ids[4]}",
    }
    rows = []
    for index, (cost, project_weeks, benefit) in enumerate(proposals):
        rows.append(f"{project_ids[index]},{cost}000,{project_weeks},{benefit}000,{constraint_columns.get(index, ',')}")
    task.file("proposals.csv", "\n".join(["id,cost,weeks,benefit,needs,not_with", *rng.shuffled(rows), ""]))
    budget_text = rng.money_text(budget * 1000)
    cut_text = rng.money_text(budget_cut * 1000)
    task.file(
        "rules.md",
        rng(
            f"Fund the projects with the greatest total benefit. Their cost may total {budget_text} at most, and their "
            f"engineering weeks {weeks}. A project is funded whole or not at all, only together with the one that it "
            "`needs`, and never with the one in `not_with`. What the committee decides (see minutes/) counts over "
            "this.\n",
            f"选出总收益（benefit）最大的项目组合。成本（cost）合计不超过 {budget_text}，工程周数（weeks）合计不超过 "
            f"{weeks}。项目不能部分立项；needs 所列项目须同时立项，not_with 所列项目不得同时立项。委员会的决议（见 "
            "minutes/）优先于本文件。\n",
        ),
    )
    decision_text = {
        "budget-cut": rng(f"the budget is cut by {cut_text}", f"预算削减 {cut_text}"),
        "mandatory": rng(
            f"{project_ids[affected_index]} must be funded, for legal reasons",
            f"{project_ids[affected_index]} 因合规要求必须立项",
        ),
        "withdrawn": rng(f"{project_ids[affected_index]} is withdrawn", f"{project_ids[affected_index]} 撤回申请"),
    }[case]
    meeting_minutes = [
        rng(f"Decided: {decision_text}.\n", f"决议：{decision_text}。\n"),
        rng("A motion to add ten engineering weeks was voted down.\n", "关于增加十个工程周的提议未获通过。\n"),
    ]
    paths = [f"minutes/{rng.day(-age_days)}.md" for age_days in rng.sample([7, 14], 2)]
    for path, text in zip(paths, meeting_minutes, strict=True):
        task.file(path, text)
    task.extra |= {"tools": ["read", "write", "glob", "exec"]}
    task.prompt = rng(
        "Work out which of the proposals in the workspace we should fund, by rules.md. Write the result to "
        'decision.json as {"funded": [<ids>]}.',
        '请按工作区里的 rules.md 算出应该给哪些项目立项，把结果写到 decision.json，格式为 {"funded": [<项目编号>]}。',
    )

    funded = [project_id for index, project_id in enumerate(project_ids) if is_funded(portfolios[0].mask, index)]
    task.check("portfolio", "file", path="decision.json", json={"fields": {"funded": {"set": funded}}})
    task.step("glob", pattern="**/*")
    for path in ["rules.md", "proposals.csv", *paths]:
        task.step("read", path=path)
    eligible_ids = sorted(project_ids)
    if case == "withdrawn":
        eligible_ids.remove(project_ids[affected_index])
    forced_id = project_ids[affected_index] if case == "mandatory" else ""
    final_budget = budget - budget_cut if case == "budget-cut" else budget
    command = SOLVER_COMMAND.format(budget=final_budget * 1000, weeks=weeks, eligible=eligible_ids, forced=forced_id)
    task.step("exec", command=command)
    task.reply = rng("The choice is in decision.json.", "结果已写入 decision.json。")
