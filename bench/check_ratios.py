"""The ratios that `check` is judged by, from the runs of the part `check_speed`."""

from collections.abc import Sequence

from bench.figures import Bound, Figure, cells, geometric_mean, ratio, reaches
from bench.measurement import Column, Row, Table
from bench.runs import NO_STEADY_STEP, Runs
from bench.subjects import Workload

# By the setting's name. None is a run that failed.
BySetting = dict[str, Runs | None]
Results = dict[Workload, BySetting]
Ratios = dict[str, Figure | None]

TIMES_AS_FAST_AS_RACECHECK = 10
FAST_TIMES_NATIVE = 3
BASELINES = ("native", "racecheck")

RACECHECK_TITLE = f"""Times as fast as racecheck; `all/shared` is what global memory costs
The target is for `shared` in the steady state: {TIMES_AS_FAST_AS_RACECHECK} in the mean, \
and 1 on every workload
A whole process's ratio is a bound where the two ran different numbers of steps"""

RACECHECK_RATIOS = [
    Column("shared_steady", "shared: steady", ".1f"),
    Column("shared_cold", "cold process", ".2f"),
    Column("shared_warm", "warm process", ".2f"),
    Column("all_steady", "all: steady", ".2f"),
    Column("all_cold", "cold process", ".2f"),
    Column("all_warm", "warm process", ".2f"),
    Column("all_over_shared", "all/shared", ".2f"),
]

FAST_RATIOS = [
    Column("fast_steady", "steady", ".2f"),
    Column("fast_cold", "cold process", ".2f"),
    Column("fast_warm", "warm process", ".2f"),
]


def steady_ms(runs: BySetting, setting: str) -> Figure | None:
    """The cache makes no difference to the steady state, so a cold run can stand in."""
    chosen = runs.get(setting) or runs.get(f"{setting}_cold")
    return chosen.steady_ms if chosen else None


def process_ratio(top: Runs | None, bottom: Runs | None) -> Figure | None:
    if top is None or bottom is None:
        return None
    bound: Bound = ""
    if top.steps != bottom.steps:
        bound = "at_least" if top.steps < bottom.steps else "at_most"
    return ratio(top.process_s, bottom.process_s, bound)


def racecheck_ratios(runs: BySetting) -> Ratios:
    ratios = {"all_over_shared": ratio(steady_ms(runs, "all"), steady_ms(runs, "shared"))}
    for memory in ("shared", "all"):
        ratios[f"{memory}_steady"] = ratio(steady_ms(runs, "racecheck"), steady_ms(runs, memory))
        ratios[f"{memory}_cold"] = process_ratio(runs.get("racecheck"), runs.get(f"{memory}_cold"))
        ratios[f"{memory}_warm"] = process_ratio(runs.get("racecheck"), runs.get(memory))
    return ratios


def notes_on(runs: Sequence[BySetting], *settings: str) -> tuple[bool, str]:
    """Whether a run of these settings is in doubt, and what a reader of their ratios must know."""
    in_doubt, notes = False, []
    for by_setting in runs:
        for name, each in by_setting.items():
            if each is None or name.removesuffix("_cold") not in settings:
                continue
            is_first_step = NO_STEADY_STEP in each.flags
            # A first step includes set-up, which flatters us if it is the baseline's.
            in_doubt |= each.in_doubt or (is_first_step and name in BASELINES)
            notes += [f"{name} is flagged"] if each.in_doubt else []
            notes += [f"{name}'s first step"] if is_first_step else []
    return in_doubt, "; ".join(dict.fromkeys(notes))


def verdict(conditions: Sequence[bool | None], in_doubt: bool) -> str:
    if False in conditions:
        return "missed"
    return "open" if in_doubt or None in conditions else "met"


def row_of(name: str, ratios: Ratios, outcome: str, notes: str) -> Row:
    row: Row = {"workload": name, "verdict": outcome, "notes": notes}
    for key, figure in ratios.items():
        row |= cells(key, figure)
    return row


def table_of(name: str, title: str, ratios: Sequence[Column]) -> Table:
    first = Column("workload", "workload".ljust(27))
    last = [Column("verdict", "verdict"), Column("notes", "notes")]
    return Table(title, [first, *ratios, *last], name)


def against_racecheck(results: Results) -> None:
    compared = {
        workload: racecheck_ratios(runs)
        for workload, runs in results.items()
        if "racecheck" in runs or {"shared", "all"} <= runs.keys()
    }
    table = table_of("against_racecheck", RACECHECK_TITLE, RACECHECK_RATIOS)

    def add(name: str, workloads: Sequence[Workload], target: float) -> None:
        means = {
            column.key: geometric_mean([compared[each][column.key] for each in workloads])
            for column in RACECHECK_RATIOS
        }
        conditions = [reaches(compared[each]["shared_steady"], 1) for each in workloads]
        conditions.append(reaches(means["shared_steady"], target))
        runs = [results[each] for each in workloads]
        in_doubt, _ = notes_on(runs, "shared", "racecheck")
        _, notes = notes_on(runs, "shared", "all", "racecheck")
        table.add(row_of(name, means, verdict(conditions, in_doubt), notes))

    for workload in compared:
        add(workload.name, [workload], 1)
    averaged = [each for each in compared if "racecheck" in results[each]] or list(compared)
    with_shared = [workload for workload in averaged if workload.uses_shared_memory]
    for name, chosen in (("geometric mean", averaged), ("with shared memory", with_shared)):
        if chosen:
            add(f"{name} ({len(chosen)})", chosen, TIMES_AS_FAST_AS_RACECHECK)


def fast_against_native(results: Results) -> None:
    title = f"check --fast, in times native; the target is {FAST_TIMES_NATIVE} in all that ran"
    table = table_of("fast_against_native", title, FAST_RATIOS)
    for workload, runs in results.items():
        if "native" not in runs or not {"fast", "fast_cold"} & runs.keys():
            continue
        ratios = {"fast_steady": ratio(steady_ms(runs, "fast"), steady_ms(runs, "native"))}
        for key, setting in (("fast_cold", "fast_cold"), ("fast_warm", "fast")):
            if setting in runs:
                ratios[key] = process_ratio(runs[setting], runs["native"])
        within = [reaches(ratio(Figure(FAST_TIMES_NATIVE), each), 1) for each in ratios.values()]
        in_doubt, notes = notes_on([runs], "fast", "native")
        table.add(row_of(workload.name, ratios, verdict(within, in_doubt), notes))
