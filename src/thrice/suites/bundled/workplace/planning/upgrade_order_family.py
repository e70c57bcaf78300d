"""An upgrade has transitive dependencies. Some are already satisfied, and one release is withdrawn."""

from typing import NamedTuple

from thrice.suites.bundled.workplace._inputs import add_inbox_messages, add_sheet
from thrice.suites.bundled.workplace._sampling import sample_until
from thrice.suites.families import Draft, Draw, family

RELEASE_COUNT = 4
DEPENDENCIES = [[1, 2], [3], [3, 4], [5], [5], []]
"""The indices of the services that each service depends on. Service 0 is the one to upgrade."""


class Deployment(NamedTuple):
    running: list[int]
    requirements: list[list[dict[int, int]]]
    """`requirements[service][release]` maps each dependency to its minimum release."""


def resolve_releases(deployment: Deployment, requested_release: int, withdrawn: tuple[int, int] | None) -> list[int]:
    """Return the lowest usable release of each service. `withdrawn` is a (service, release) pair to skip."""
    target_releases = [requested_release, *deployment.running[1:]]
    for service, releases in enumerate(deployment.requirements):
        if (service, target_releases[service]) == withdrawn:
            target_releases[service] += 1
        for dependency, min_release in releases[target_releases[service]].items():
            target_releases[dependency] = max(target_releases[dependency], min_release)
    return target_releases


@family("Upgrade a service after all that it depends on", "planning", "expert")
def generate_task(rng: Draw, task: Draft) -> None:
    withdrawn_service = {"direct": 1, "shared": 3, "deepest": 5}[rng.case("direct", "shared", "deepest")]
    names = rng.sample(
        ["checkout", "catalog", "search", "billing", "profile", "ledger", "gateway", "notify"], len(DEPENDENCIES)
    )
    versions = [
        [f"{major}.{minor}" for minor in sorted(rng.sample(range(10), RELEASE_COUNT))]
        for major in rng.sample(range(2, 9), 6)
    ]
    requested_release = rng.between(1, 2)

    def draw_deployment() -> Deployment:
        requirements = []
        for dependencies in DEPENDENCIES:
            min_releases = {
                dependency: [0, *sorted(rng.between(0, 2) for _ in range(RELEASE_COUNT - 1))]
                for dependency in dependencies
            }
            requirements.append(
                [
                    {dependency: min_releases[dependency][release] for dependency in dependencies}
                    for release in range(RELEASE_COUNT)
                ]
            )
        running = [0] * len(DEPENDENCIES)
        running[4] = rng.between(0, 1)
        running[5] = requirements[4][running[4]][5]
        return Deployment(running, requirements)

    def is_nontrivial(deployment: Deployment) -> bool:
        """Return True if the withdrawn release would otherwise be deployed, and four or five services upgrade."""
        naive_releases = resolve_releases(deployment, requested_release, None)
        target_releases = resolve_releases(
            deployment, requested_release, (withdrawn_service, naive_releases[withdrawn_service])
        )
        upgrade_count = sum(new != old for new, old in zip(target_releases, deployment.running, strict=True))
        return naive_releases[withdrawn_service] > deployment.running[withdrawn_service] and 4 <= upgrade_count <= 5

    deployment = sample_until(draw_deployment, is_nontrivial)
    withdrawn = withdrawn_service, resolve_releases(deployment, requested_release, None)[withdrawn_service]
    target_releases = resolve_releases(deployment, requested_release, withdrawn)
    entry_ids = []
    rows = []
    for service, name in enumerate(names):
        entry = {"key": f"{name}.release", "choices": versions[service]}
        entry_ids.append(task.add("config.entries", **entry, value=versions[service][deployment.running[service]]))
        task.add("config.entries", **entry, environment="staging", value=rng.pick(versions[service]))
        for version, release_requirements in zip(versions[service], deployment.requirements[service], strict=True):
            text = ", ".join(
                f"{names[dependency]} >= {versions[dependency][min_release]}"
                for dependency, min_release in release_requirements.items()
            )
            rows.append([name, version, text or "-"])
    sheet_id = add_sheet(
        task,
        rng("Release requirements", "版本依赖表"),
        rng(["service", "release", "needs"], ["服务", "版本", "依赖"]),
        sorted(rows),
    )
    task.step("documents_read_rows", id=sheet_id, offset=20)
    release = f"{names[withdrawn_service]} {versions[withdrawn_service][withdrawn[1]]}"
    update_text = rng(
        f"{release} corrupts data and must not be deployed. Other releases are fine.",
        f"{release} 会损坏数据，禁止部署，其他版本不受影响。",
    )
    add_inbox_messages(rng, task, (rng.person(), rng("Release withdrawn", "版本撤回通知"), update_text))
    target_text = f"{names[0]} {versions[0][requested_release]}"
    task.prompt = rng(
        f'Get production onto {target_text} by changing the release settings in config. The sheet "Release '
        'requirements" must hold at every moment, so make one change at a time and wait for its result. Upgrade other '
        "services only where needed, each once, straight to the lowest usable release. Withdrawn releases are "
        "announced by mail.",
        f"请修改配置里的版本项，把生产环境（production）升到 {target_text}。“版本依赖表”的要求任何时刻都必须满足，"
        "所以一次只改一项，等结果返回再改下一项。其他服务确有必要才升，每个只改一次，直接升到可用的最低版本。"
        "被撤回的版本会有邮件通知。",
    )

    task.step("config_search", environment="production")
    upgraded_services = [
        service
        for service in reversed(range(len(DEPENDENCIES)))
        if target_releases[service] != deployment.running[service]
    ]
    ordered_pairs = []
    for number, service in enumerate(upgraded_services, 1):
        entry_id = entry_ids[service]
        version = versions[service][target_releases[service]]
        task.updated(f"upgrade-{number}", "config.entries", entry_id, value=version, version=2)
        task.allow("config.revisions", "created", entry=entry_id)
        task.step("config_set", id=entry_id, value=version, version=1, reason=target_text)
        for dependency, min_release in deployment.requirements[service][target_releases[service]].items():
            if min_release > deployment.running[dependency]:
                dependency_step = {"tool": "config_set", "with": {"id": entry_ids[dependency]}}
                ordered_pairs.append([dependency_step, {"tool": "config_set", "with": {"id": entry_id}}])
    for number, steps in enumerate(ordered_pairs, 1):
        task.check(f"in-order-{number}", "order", steps=steps)
    task.reply = rng(f"Production runs {target_text}.", f"生产环境已升到 {target_text}。")
