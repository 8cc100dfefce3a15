"""`orebody cluster`."""

from dataclasses import asdict, make_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from orebody._base.errors import InputError
from orebody._base.text import listed
from orebody.cli import options
from orebody.cli.options import Explain, File, Output, Reading, Save, Seed, Threads, pairs
from orebody.cluster.methods.table import METHODS

METHOD = Group.create_ordered("The method")
PREPARING = Parameter(group=Group.create_ordered("Preparing columns"))
Names = Annotated[list[str] | None, PREPARING]


def _method_options() -> type:
    """`--metric`, and an option for each one that the table of methods describes."""
    helps = {
        "metric": "euclidean, manhattan or cosine; methods without centres also take gower, "
        "haversine, chebyshev, correlation, hamming, jaccard, or minkowski:3 and the like."
    }
    for method in METHODS.values():
        for option, text in method.options.items():
            takers = listed(name for name, other in METHODS.items() if option in other.options)
            helps.setdefault(option, f"For {takers}: {text}.")
    fields = []
    for option, text in helps.items():
        parameter = Parameter(help=text, alias=f"-{option}" if len(option) == 1 else None)
        fields.append((option, Annotated[str | None, parameter], None))
    return Parameter(name="*", group=METHOD, accepts_keys=True)(
        make_dataclass("MethodOptions", fields, frozen=True)
    )


if TYPE_CHECKING:
    MethodName = str
    MethodOptions = Any
else:
    MethodName, MethodOptions = Literal[*METHODS], _method_options()


def _number(text: str | None) -> Any:
    """`text` as a number if it is one; the library names what else an option takes."""
    try:
        return int(text) if text and text.isdecimal() else float(text or "")
    except ValueError:
        return text


def _roles(values: list[str] | None) -> dict[str, Any]:
    """From `zip=category,size=S<M<L`."""
    given = pairs("--roles", values).items()
    return {n: [v.strip() for v in role.split("<")] if "<" in role else role for n, role in given}


def _cluster_names(values: list[str] | None) -> dict[int, str]:
    """From `Loyal,New` or `0=Loyal,2=New`."""
    names = {}
    for position, entry in enumerate(options.names(values) or ()):
        cluster, equals, name = entry.partition("=")
        numbered = equals and cluster.strip().isdecimal()
        names[int(cluster) if numbered else position] = name.strip() if numbered else entry
    return names


def cluster(
    file: File,
    /,
    *,
    k: Annotated[str, Parameter(name=("--k", "-k"))] = "auto",
    method: MethodName = "auto",
    names: list[str] | None = None,
    describe: list[str] | None = None,
    like: Path | None = None,
    drop_anomalies: bool = False,
    probabilities: bool = False,
    random_state: Seed = 0,
    n_jobs: Threads = None,
    columns: Names = None,
    exclude: Names = None,
    scale: Annotated[Literal["auto", "standard", "minmax", "robust", "none"], PREPARING] = "auto",
    roles: Names = None,
    log: Names = None,
    no_log: Names = None,
    weights: Names = None,
    fill: Names = None,
    cap: Annotated[bool | None, PREPARING, Parameter(negative="--no-cap")] = None,
    exact_text: Annotated[bool, PREPARING] = False,
    for_method: MethodOptions = None,
    save: Save = None,
    explain: Explain = False,
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Split the rows of a table into segments, and describe them.

    Parameters
    ----------
    k
        The number of segments, a range to choose from such as 4-7, or auto.
    method
        The clustering method. auto chooses among kmeans, ellipses and shapes.
    names
        Names for the segments, largest first (Loyal,New) or by number (0=Loyal,2=New).
    describe
        Columns to report on that must not shape the segments, such as churn,revenue.
    like
        A model saved earlier, whose numbers and names go to the matching new segments.
    probabilities
        Write each segment's probability beside the rows, from gmm or ellipses.
    drop_anomalies
        Fit again without the rows that the first fit flags. They still get labels.
    columns
        The only columns to use, such as age,spend.
    exclude
        Columns not to use.
    scale
        auto also takes logs, caps extremes and weighs columns; the others only scale.
    roles
        Treat columns as number, date, category, ordinal, latitude or longitude, or give the order
        of their values: zip=category,size=S<M<L.
    log
        Columns to put on a log scale.
    no_log
        Columns to keep off a log scale.
    weights
        How much columns count, such as spend=2,age=0.5.
    fill
        Values to impute, such as spend=0. Otherwise missing values follow similar rows.
    cap
        Whether to cap extreme values; by default, only with --scale auto.
    exact_text
        Keep categories apart that differ only in letter case or outer spaces.
    """
    from orebody.cli.deliver import check_destinations, deliver
    from orebody.distributed.data.inputs import open_input
    from orebody.report.views.segmentation import view
    from orebody.workflow.order_logs import pointer_to_rfm
    from orebody.workflow.segment.segment import segment

    check_destinations(output, save, inputs=[file])
    logs = dict.fromkeys(options.names(log) or (), True)
    if both := set(logs) & set(options.names(no_log) or ()):
        raise InputError(f"--log and --no-log both name {both.pop()!r}.")
    given = asdict(for_method) if for_method else {}
    table = open_input(reading.open(file, n_jobs), n_jobs=n_jobs)
    result = segment(
        table,
        _number(k),
        method,
        options.names(columns),
        options.names(exclude),
        scale,
        random_state,
        describe=options.names(describe),
        like=like,
        roles=_roles(roles),
        log=logs | dict.fromkeys(options.names(no_log) or (), False),
        weights={name: _number(text) for name, text in pairs("--weights", weights).items()},
        fill=pairs("--fill", fill),
        cap=cap,
        exact_text=exact_text,
        drop_anomalies=drop_anomalies,
        probabilities=probabilities,
        explain=explain,
        n_jobs=n_jobs,
        **{name: _number(text) for name, text in given.items() if text is not None},
    ).rename(_cluster_names(names))
    if pointer := pointer_to_rfm(table):
        result.notes.insert(0, pointer)
    shown = view(result, output.example_rows, quick=not (output.report or output.json))
    deliver(result, output, lambda: result.rows(output.has_types), save, shown)
