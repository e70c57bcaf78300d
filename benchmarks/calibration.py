"""Measure `thrice holdout calibrate` on simulated panels with planted saturated and duplicate tasks.

    python benchmarks/calibration.py [--panels N]

Tasks are selected on one run of a panel. Its ranking on a second run is compared with the models' true abilities.
"""

import argparse
import sys
from pathlib import Path
from statistics import fmean, stdev

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.panel import measure_calibration


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--panels", type=int, default=100)
    panel_count = parser.parse_args().panels
    for model_count, holdout_size in [(12, 36), (12, 68), (6, 68), (12, None)]:
        panel_metrics = [
            measure_calibration(seed, holdout_size, model_count) for seed in range(1000, 1000 + panel_count)
        ]
        gains = [metrics.holdout_spearman - metrics.random_subset_spearman for metrics in panel_metrics]
        mean_kept_count = fmean(metrics.kept_count for metrics in panel_metrics)
        print(f"{model_count} models, size {holdout_size or 'unlimited'}: {mean_kept_count:.0f} of 210 tasks kept")
        print(
            f"  kept: {sum(metrics.saturated_kept for metrics in panel_metrics)} of {30 * panel_count} saturated tasks,"
            f" {sum(metrics.copies_kept for metrics in panel_metrics)} of {15 * panel_count} copies,"
            f" {sum(metrics.rewordings_kept for metrics in panel_metrics)} of {15 * panel_count} rewordings"
        )
        print(
            f"  Spearman: holdout {fmean(metrics.holdout_spearman for metrics in panel_metrics):.3f},"
            f" random subset {fmean(metrics.random_subset_spearman for metrics in panel_metrics):.3f},"
            f" gain {fmean(gains):+.3f} ± {1.96 * stdev(gains) / panel_count**0.5:.3f};"
            f" better in {sum(gain > 0 for gain in gains)} of {panel_count} panels"
        )


if __name__ == "__main__":
    main()
