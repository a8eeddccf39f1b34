"""The report's account of how far a world model can be believed."""

from collections.abc import Iterator

from rollyard.pipelines.evaluation.trust import read_calibration
from rollyard.pipelines.report.agreement import (
    COEFFICIENTS,
    corrected_table,
    errors_of_tasks,
    paired_cases,
)
from rollyard.pipelines.report.blocks import Bar, Cell, Figure, Gallery, Section, Table
from rollyard.pipelines.report.media import film
from rollyard.pipelines.report.plots import horizon_plot, scatter_plot
from rollyard.platform.evaluation.statistics.agreement import Agreement
from rollyard.platform.evaluation.statistics.intervals import Share
from rollyard.platform.evaluation.trust.calibration import Calibration, Fidelity
from rollyard.platform.evaluation.trust.card import TrustCard, doubts_about
from rollyard.platform.evaluation.trust.replay_row import TABLE, VIDEO, ReplayRow
from rollyard.platform.records.controls import INTERVAL
from rollyard.platform.storage.store import Store
from rollyard.platform.storage.tables import from_table


def calibration_section(store: Store) -> Section:
    found = read_calibration(store)
    return Section(
        f"Calibration: {store.root.name}",
        f"{found.replays:,} recorded episodes, replayed from their first frames and commands. "
        f"It holds for {'; '.join(found.setups)}.",
        doubts_about(found),
        _tables(found),
        [
            *trust_plots(found),
            Gallery(
                "True video above, generated below",
                [[each] for each in _videos(store, INTERVAL / found.next_chunk.seconds)],
            ),
        ],
    )


def trust_tables(card: TrustCard) -> list[Table]:
    return [
        corrected_table(card.corrected),
        *(_tables(card.calibration) if card.calibration else ()),
        Table(
            "Trust card: the range that it covers",
            ("", "From", "To"),
            [("Length (s)", "0", f"{card.seconds or 0:.3g}")] * bool(card.seconds)
            + [(x.name.capitalize(), f"{x.low:z.3f}", f"{x.high:z.3f}") for x in card.actions],
            "A hand's commands are in metres, radians and seconds. Others are in their own units.",
        ),
    ]


def trust_plots(found: Calibration) -> Iterator[Gallery]:
    if found.agreement:
        plot = Figure(scatter_plot(found.agreement), "The policies of its calibration")
        yield Gallery("Success rates in both worlds", [[plot]], wide=True)
    plot = Figure(horizon_plot(found.horizon), "From the first frame and the commands alone")
    yield Gallery("Error against horizon", [[plot]], wide=True)


def _tables(found: Calibration) -> list[Table]:
    shares: dict[str, Share | None] = {
        "False successes on replays": found.false_success,
        **{f"· offset of {k}": v for k, v in found.false_success_by_margin.items()},
        **{f"· {k.replace('_', ' ')}": v for k, v in found.false_success_by_family.items()},
        "False failures on replays": found.false_failure,
        "Successes that fail with the target moved": found.moved_target,
        "Judge's error on real video": found.judge_error_real,
        "Judge's error on generated video": found.judge_error_generated,
    }
    numbers = {
        "Balanced accuracy of its outcomes": found.balanced_accuracy,
        "· of a classifier that sees only the actions": found.actions_only_accuracy,
        "Video-state inconsistency (mm)": found.video_state_mm,
        "· inverse dynamics' own error, taken off (mm)": found.inverse_dynamics_error_mm,
        "Direction cosine": found.direction_cosine,
        "Gripper within 5 mm": found.gripper_accuracy,
    }
    fits = {"All policies": found.agreement, "Without wrappers": found.agreement_without_wrappers}
    return [
        Table(
            f"Trust card: agreement with the reference world ({found.reference})",
            ("", "Pairs", "Pearson", "Spearman", "Fitted line (%)"),
            [(name, *_fit(each)) for name, each in fits.items() if each],
            COEFFICIENTS,
        ),
        *paired_cases(
            found.agreement.per_case if found.agreement else None,
            " with a policy in the loop",
        ),
        *errors_of_tasks(found.agreement, " with a policy in the loop"),
        Table(
            "Trust card: outcomes of replays, with recorded commands",
            ("", "Share"),
            [(name, Bar.of(each, each.count)) for name, each in shares.items() if each],
            "In a replay no policy reacts to the model's errors, so these shares are lower than an "
            "evaluation's. Go by those with a policy in the loop.",
        ),
        Table("Trust card: episodes not replayed", ("Reason", "Count"), [*found.left_out.items()]),
        Table(
            "Trust card: contact and state",
            ("", "Value"),
            [(name, f"{value:.2f}") for name, value in numbers.items() if value is not None],
        ),
        Table(
            "Trust card: video, beside a copy of the last true frame",
            ("Ahead", "PSNR", "On moving pixels", "SSIM", "LPIPS"),
            [_fidelity(each) for each in (found.next_chunk, found.horizon[-1])],
        ),
    ]


def _fit(found: Agreement) -> list[Cell]:
    correlations = [
        "{:.2f} ({:.2f} to {:.2f})".format(getattr(found, name), *found.intervals[name])
        for name in ("pearson", "spearman")
    ]
    if found.pearson_within_tasks is not None:
        correlations[0] += f"; within tasks {found.pearson_within_tasks:.2f}"
    return [found.n, *correlations, f"{found.slope:.2f} x {100 * found.intercept:+.1f}"]


def _fidelity(found: Fidelity) -> list[Cell]:
    pairs = zip(dict(found.model).values(), dict(found.copied).values(), strict=True)
    cells = ["" if ours is None else f"{ours:.3g} beside {copy:.3g}" for ours, copy in pairs]
    return [f"{found.seconds:g} s", *cells]


def _videos(store: Store, rate: float) -> Iterator[Figure]:
    for part in (each for each in store.parts() if each.array_names):
        videos = part.read(part.array_names)
        for row in from_table(ReplayRow, part.table(TABLE)):
            if VIDEO + row.id in videos:
                words = {True: "success", False: "failure", None: "unjudged"}
                true, made = words[row.success], words[row.success_in_model]
                title = f"{true.capitalize()}; in the model, {made}"
                yield Figure(
                    film(videos[VIDEO + row.id], rate), title, f"“{row.instruction}” {row.family}"
                )
