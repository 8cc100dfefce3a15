"""`orebody recommend`."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from orebody._base.errors import InputError
from orebody.cli.basket_input import BasketInput, named_items
from orebody.cli.commands.sequences import EventInput, read_events
from orebody.cli.options import SOURCE, Output, Reading, Save, Seed, Threads

ListFile = Annotated[
    Path, SOURCE, Parameter(help="Baskets, as `orebody rules` takes them, or an event log.")
]


@Parameter(name="*", group=Group.create_ordered("Baskets or events", sort_key=-4))
@dataclass(frozen=True)
class BasketsOrEvents(EventInput, BasketInput):
    item: str | None = None
    """The column that names the item, or says what happened."""
    # An order file is read as for rules, but these two change no offer.
    value: Annotated[list[str] | None, Parameter(show=False)] = None
    levels: Annotated[list[str] | None, Parameter(show=False)] = None
    next_event: bool = False
    """Predict the next event. --time, --sequence and an XES log imply it; SPMF needs it."""

    def only(self, kind: Any) -> Any:
        return kind(**{field.name: getattr(self, field.name) for field in fields(kind)})

    def given_of(self, kind: Any, but_not: Any) -> list[str]:
        """The options that were given, of those that only `kind` has."""
        own = [field for field in fields(kind) if not hasattr(but_not, field.name)]
        return [f"--{f.name.replace('_', '-')}" for f in own if getattr(self, f.name) != f.default]


def recommend(
    file: ListFile,
    /,
    *,
    source: BasketsOrEvents = BasketsOrEvents(),
    given: list[str] | None = None,
    top: int = 5,
    random_state: Seed = 0,
    save: Save = None,
    n_jobs: Threads = None,
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Learn what else goes in a basket, or which event comes next.

    orebody recommend orders.csv --transaction Invoice --item Code --save offers.orebody

    orebody recommend events.csv --sequence user --time when --item event --given home,search

    Parameters
    ----------
    given
        The items of a basket, or the events of a history in order, to recommend for at once.
    top
        With --given, how many to offer.
    """
    from orebody._base.checks import whole_number
    from orebody.cli.deliver import check_destinations, deliver
    from orebody.recommend.learn import recommender
    from orebody.report.views.recommender import view

    check_destinations(output, save, inputs=[file, *filter(None, [source.products])])
    whole_number("top", top)
    data: Any
    is_xes = file.name.lower().removesuffix(".gz").endswith(".xes") and not source.transaction
    if is_xes or source.next_event or source.given_of(EventInput, BasketInput):
        if others := source.given_of(BasketInput, EventInput):
            raise InputError(f"{others[0]} is for baskets, but other options are for events.")
        data = read_events(file, source.only(EventInput), reading, n_jobs)
    else:
        data = source.only(BasketInput).read(file, reading, n_jobs)
    asked = named_items(given, data)
    data.vocabulary.require(asked, "--given")
    model = recommender(data, random_state=random_state, n_jobs=n_jobs)
    shown = view(model, asked=(asked, top) if asked else None)
    deliver(model, output, rows=model.to_polars, save=save, view=shown)
