from itertools import combinations, product

from thrice.world.sandboxes._masks import find_masks

PATHS = ["a", "a/b", "a/b/c", "a/b/c/d", "a/bb", "ab"]


def get_match_length(path, directories):
    """Return the length of the longest of `directories` that is `path` or an ancestor of it, or 0."""
    return max((len(parent) for parent in directories if f"{path}/".startswith(f"{parent}/")), default=0)


def test_path_is_masked_if_its_nearest_hidden_ancestor_is_deeper_than_its_mount(tmp_path):
    root = tmp_path.resolve()
    subsets = []
    for size in range(len(PATHS) + 1):
        subsets += map(set, combinations(PATHS, size))
    for path in PATHS:
        (root / path).mkdir()

    for hidden, mounted in product(subsets, repeat=2):
        masks = find_masks([root / path for path in hidden], {f"/{path}": root / path for path in mounted})
        for path in set(PATHS) - (hidden & mounted):
            mount_length = get_match_length(path, mounted)
            hidden_length = get_match_length(path, hidden)
            if mount_length and hidden_length != mount_length:
                # A mask at the same path as a mount is mounted over it.
                is_masked = get_match_length(path, [mask[1:] for mask in masks]) >= mount_length
                assert is_masked == (hidden_length > mount_length), (path, hidden, mounted)
