"""Latitudes and longitudes, which together make one place."""

import math
import re
from typing import Any

import numpy as np

from orebody._base.errors import InputError
from orebody._base.text import listed
from orebody.columns.column_names import name_words
from orebody.columns.roles import Role
from orebody.distance.registry import EARTH_KM
from orebody.workflow.segment.prepare.drafts import Draft

_KILOMETRES = {"m": 0.001, "km": 1.0, "mi": 1.609344, "ft": 0.0003048}
_LENGTH = re.compile(rf"\s*(\d*\.?\d+)\s*({'|'.join(_KILOMETRES)})\s*")
_WORDS = {"latitude": {"lat", "latitude"}, "longitude": {"lon", "lng", "long", "longitude"}}
_MOST_DEGREES = {"latitude": 90, "longitude": 360}


def lengths_as_angles(options: dict[str, Any]) -> dict[str, float]:
    """Those of a method's options that are lengths such as `500m`, in radians on the Earth."""
    lengths = {name: _LENGTH.fullmatch(str(value).lower()) for name, value in options.items()}
    return {
        name: float(length[1]) * _KILOMETRES[length[2]] / EARTH_KM
        for name, length in lengths.items()
        if length
    }


def _largest(draft: Draft) -> float:
    return float(np.nanmax(np.abs(draft.values)))


def _named(drafts: list[Draft], role: str) -> dict[frozenset[str], Draft]:
    """The columns that are given this role or named for it, by their names' other words."""
    found = {}
    for draft in drafts:
        if draft.role.name == role:
            if _largest(draft) > _MOST_DEGREES[role]:
                raise InputError(f"{draft.name!r} is not a {role} in degrees.")
            found[frozenset[str]()] = draft
        elif draft.role.name == "number":
            words = {*name_words(draft.name)}
            if words & _WORDS[role] and _largest(draft) <= _MOST_DEGREES[role]:
                found.setdefault(frozenset(words - _WORDS[role]), draft)
    return found


def _unnamed(drafts: list[Draft]) -> list[Draft]:
    """The only two columns that could be a latitude and a longitude, in that order."""
    able = [d for d in drafts if d.role.name in ("number", *_WORDS) and _largest(d) <= 360]
    if len(drafts) > 2:
        able = [draft for draft in able if np.nanmax(draft.values % 1) > 0]
    if len(able) != 2 or min(map(_largest, able)) > 90:
        raise InputError(
            "Distances on the Earth need a latitude and a longitude, in degrees. Say which "
            "columns they are, in that order, as in columns=['lat', 'lon']."
        )
    return sorted(able, key=lambda draft: _largest(draft) > 90)


def find_places(drafts: list[Draft], on_globe: bool, in_degrees: bool) -> list[list[Draft]]:
    """Give each latitude and longitude their roles, and return the pairs.

    Distances `on_globe` use one pair and no other column. That pair may be in radians, unless it
    is known to be `in_degrees`.
    """
    latitudes, longitudes = (_named(drafts, role) for role in _WORDS)
    pairs = [[latitudes[words], longitudes[words]] for words in latitudes if words in longitudes]
    if not on_globe:
        pairs = [pair for pair in pairs if pair[0] is not pair[1]]
    else:
        pair, *_ = pairs = pairs[:1] or [_unnamed(drafts)]
        place = listed(repr(draft.name) for draft in pair)
        for draft in drafts:
            if draft.is_used and all(draft is not own for own in pair):
                draft.role = Role("excluded", f"distances on the Earth use only {place}")
                draft.actions.clear()
        if not in_degrees and _largest(pair[0]) <= math.pi / 2 and _largest(pair[1]) <= math.tau:
            return pairs
    for pair in pairs:
        for draft, role in zip(pair, _WORDS, strict=True):
            draft.role = Role(role, "it holds degrees")
            draft.unit = math.degrees(1) if on_globe else None
        _count_eastwards(pair[1])
    return pairs


def _count_eastwards(longitude: Draft) -> None:
    """Count from 0 to 360 if the places then lie closer together, as Fiji's and Samoa's do."""
    present = longitude.values[~np.isnan(longitude.values)]
    if np.ptp(present % 360) < np.ptp(present) - 1:  # By more than rounding.
        longitude.values, longitude.wraps = longitude.values % 360, True
        longitude.did("counted eastwards across 180°")


def scale_alike(latitude: Draft, longitude: Draft) -> None:
    """Make a kilometre east count as much as a kilometre north, at the rows' mean latitude."""
    narrowing = max(math.cos(math.radians(np.nanmean(latitude.values))), 0.01)
    north, east = (np.nanvar(d.values.clip(*d.bounds)) for d in (latitude, longitude))
    latitude.unit = math.sqrt((north + east * narrowing**2) / 2)
    longitude.unit = latitude.unit / narrowing
