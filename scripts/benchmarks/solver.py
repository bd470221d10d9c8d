"""The solver, beside fc-solve."""

import shutil
import statistics
import sys

import numpy as np

from benchmarks.timing import fcgym_command, timed

FC_SOLVE = "freecell-solver-range-parallel-solve 1 {0} {0} -l lg -ni -to 01ABCDE -sp r:tf"
# Of deals 1-30 without take-back, from Sukegawa and Hoki (2023).
PUBLISHED_LENGTHS = (
    87, 75, 73, 85, 90, 79, 76, 75, 92, 85, 79, 85, 77, 81, 79,
    78, 75, 76, 80, 74, 79, 80, 84, 84, 84, 77, 91, 76, 80, 81,
)  # fmt: skip


def solve(deals: str, *flags: str) -> list[str]:
    return fcgym_command("solve", "--no-take-back", "--deals", deals, *flags)


def fc_solve(n_deals: int) -> list[str]:
    if not shutil.which(FC_SOLVE.split()[0]):
        sys.exit("the peer is missing: install Debian's package freecell-solver-bin")
    return FC_SOLVE.format(n_deals).split()


def solver_speed() -> None:
    timed(solve("1", "--short"))  # fills the cache of compiled kernels
    runs = [[timed(fc_solve(64_000)).cpu, timed(solve("1-64000")).cpu] for _ in range(3)]
    peer, ours = np.median(runs, axis=0)
    print("\nDeals 1-64000, CPU time of the whole process")
    print(f"  {'fc-solve':34}{peer:6.2f} s\n  {'fcgym':34}{ours:6.2f} s  {peer / ours:6.2f} x")
    one, two = (timed(solve("1-200000", "--workers", n)).wall for n in "12")
    print("\nDeals 1-200000, wall time")
    print(f"  {'1 worker':34}{one:6.2f} s\n  {'2 workers':34}{two:6.2f} s  {one / two:6.2f} x")
    print(f"\n--short, deals 1-300: {timed(solve('1-300', '--short')).cpu / 300:.3f} s a deal")
    easy, hard = (timed(solve(deal, "--json")) for deal in ("1", "5051496532"))
    (line,) = hard.lines
    print(
        f"\nDeal 5051496532: {line['verdict']} in {line['nodes']:,} positions, {hard.cpu:.1f} s, "
        f"{hard.peak / 1e6:.0f} MB, {(hard.peak - easy.peak) / line['nodes']:.0f} bytes a position"
    )


def shortest_wins() -> None:
    timed(solve("2", "--optimal"))
    peer = statistics.median(timed(fc_solve(32_000)).cpu for _ in range(3))
    print(f"\nfc-solve, deals 1-32000: {peer:.2f} s")
    for flags in ("--optimal", "--short --single-cards"):
        run = timed(solve("1-30", "--json", *flags.split()))
        lengths = np.array([line["single_card_moves"] for line in run.lines])
        print(
            f"{flags}, deals 1-30: {run.cpu:.1f} s, {run.cpu / peer:.1f} x fc-solve's, "
            f"{run.peak / 1e6:.0f} MB\n  {sum(line['optimal'] for line in run.lines)} proved; "
            f"{(lengths == PUBLISHED_LENGTHS).sum()} equal the published lengths, "
            f"and all are {lengths.sum() / sum(PUBLISHED_LENGTHS) - 1:.1%} longer"
        )
