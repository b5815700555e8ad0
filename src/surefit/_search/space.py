"""Which methods may be tried, and which settings each may take."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefit._execution.trial import Candidate
from surefit._features.categories import MOST_INDICATORS
from surefit._models.base import (
    PREPROCESSING,
    Choice,
    Method,
    ProblemShape,
    Range,
    Setting,
    Settings,
    worth_searching,
)
from surefit._models.registry import (
    AUTO,
    BASELINE,
    METHOD_NAMES,
    all_methods,
    get_method,
    method_of,
)
from surefit._options.groups import PENALTIES, SearchOptions
from surefit._search.attempt import Proposal
from surefit._utils.errors import SurefitError, did_you_mean
from surefit._utils.privacy import FEWEST_SHARING


@dataclass(frozen=True, eq=False)
class Arm:
    """A method, less the freedom that the user has taken from it."""

    method: Method
    shape: ProblemShape
    # The values that the user gave for some settings.
    listed: Mapping[str, tuple[Any, ...]]
    # Whether the user asked for the method by name.
    named: bool
    # Whether a method that would hold rows must hold centres instead.
    on_centres: bool = False
    # Whether it is the only method.
    alone: bool = False
    # Whether the model is to be exported.
    exported: bool = False

    @property
    def free(self) -> dict[str, Setting]:
        """What a search may vary. A listed setting varies among its listed values."""
        method = self.method
        shared = {} if self._stays_plain else self._preprocessing()
        free = {n: s for n, s in {**shared, **method.settings}.items() if s.searched}
        free |= {name: Choice(values, "") for name, values in self.listed.items()}
        free.pop(method.path_setting or "", None)
        return {n: s for n, s in free.items() if not isinstance(s, Choice) or len(s.values) > 1}

    @property
    def _stays_plain(self) -> bool:
        """Whoever names a readable method wants to read it in the table's own terms.

        An estimator of the user's is likewise tried only as it was given.
        """
        return self.named and (self.method.readable or self.method.name not in METHOD_NAMES)

    @property
    def _codes_one_way(self) -> bool:
        """Whether a category would else be both indicators and a mean, which cannot be read."""
        if not (self.alone and self.method.readable and self.shape.most_levels > MOST_INDICATORS):
            return False
        return self.method.recipe(self.method.with_defaults({}), self.shape).categories == "onehot"

    def _preprocessing(self) -> dict[str, Setting]:
        recipe = self.method.recipe(self.method.with_defaults({}), self.shape)
        return worth_searching(recipe, self.shape)

    def propose(self, settings: Settings, **how: Any) -> Proposal:
        """These settings, brought in line with the user's, and with no default spelt out."""
        defaults = dict(self.method.with_defaults({}))
        defaults |= {name: setting.default for name, setting in self.free.items()}
        chosen = {n: v for n, v in settings.items() if n not in defaults or v != defaults[n]}
        for name, values in self.listed.items():
            if name == self.method.path_setting:
                chosen[name] = values
            else:
                chosen[name] = settings[name] if settings.get(name, ()) in values else values[0]
        if self._codes_one_way:
            chosen.setdefault("categories", "one_way")
        if self.on_centres:
            chosen["centres"] = True
        if self.exported and chosen.get("pairs"):
            # The numbers in a coded pair can be read back only where they are coded alone too.
            chosen["codes"] = True
        return Proposal(Candidate(self.method.name, chosen), fixed=frozenset(self.listed), **how)

    def combinations(self) -> list[Settings]:
        """Of the user's values. Those of the path's setting go together, in one fit."""
        lists = {n: v for n, v in self.listed.items() if n != self.method.path_setting}
        return [dict(zip(lists, each, strict=True)) for each in itertools.product(*lists.values())]

    def openings(self) -> Iterator[Settings]:
        """Every combination, on each of the method's good starts in turn."""
        starts = self.method.starts(self.shape)
        if self._stays_plain:
            starts = [each for each in starts if each.keys() <= self.method.settings.keys()] or [{}]
        for start, listed in itertools.product(starts, self.combinations()):
            yield {**start, **listed}


def value_at(setting: Range, position: float) -> float:
    """The value at a position from 0 to 1 of the searched range, to two or three digits."""
    low, high = (math.log(v) if setting.log else v for v in (setting.low, setting.high))
    value = low + min(max(position, 0.0), 1.0) * (high - low)
    value = math.exp(value) if setting.log else value
    return round(value) if setting.whole else float(f"{value:.3g}")


def position_of(setting: Range, value: float | None) -> float:
    if value is None:
        return 0.5
    ends = (setting.low, min(max(value, setting.low), setting.high), setting.high)
    low, middle, high = (math.log(v) if setting.log else v for v in ends)
    return (middle - low) / (high - low) if high > low else 0.5


def draw(setting: Setting, rng: np.random.Generator) -> Any:
    if isinstance(setting, Choice):
        return setting.values[rng.integers(len(setting.values))]
    return value_at(setting, rng.random())


def check_names(search: SearchOptions) -> None:
    """Refuses unknown methods and settings before any data is read."""
    for name in search.exclude:
        get_method(name)
    for name, listed in (search.methods or {}).items():
        if name in search.estimators and name in (*METHOD_NAMES, AUTO):
            raise SurefitError(f'"{name}" is a built-in method. Give your estimator another name.')
        if name not in search.estimators and (name != AUTO or listed):
            _accepted(get_method(name), listed)


def make_arms(search: SearchOptions, shape: ProblemShape, choose: str, monotone: bool) -> list[Arm]:
    """The methods to try besides the baseline. One asked for by name must apply."""
    arms, named, own = [], search.methods or {AUTO: {}}, search.estimators
    for name in (name for name in named if name not in (BASELINE, AUTO)):
        method = method_of(name, own.get(name))
        if obstacle := method.obstacle(shape) or _conflict(method, search, choose, monotone):
            raise SurefitError(f'The method "{name}" {obstacle.rstrip(".")}.')
        arms.append(Arm(method, shape, {} if name in own else _accepted(method, named[name]), True))
    if AUTO not in named and len(arms) == 1:
        arms = [dataclasses.replace(arms[0], alone=True)]
    for method in all_methods() if AUTO in named else ():
        if method.name in (BASELINE, *named, *search.exclude):
            continue
        obstacle = method.obstacle(shape) or _conflict(method, search, choose, monotone)
        if not obstacle and method.suits(shape):
            on_centres = method.holds_rows and not search.keep_rows
            if not on_centres or shape.rows >= FEWEST_SHARING * max(shape.classes, 3):
                arms.append(Arm(method, shape, {}, False, on_centres))
    if not arms and BASELINE not in (search.methods or ()) and shape.columns:
        raise SurefitError("No method is left to try. Exclude fewer, or name some with methods.")
    if search.export:
        arms = [dataclasses.replace(arm, exported=True) for arm in arms]
    return arms if shape.columns else []


def _conflict(method: Method, search: SearchOptions, choose: str, monotone: bool) -> str | None:
    if search.export and not method.exportable:
        return f'cannot be exported. Use another method, or drop export="{search.export}"'
    if monotone and not method.obeys_monotone:
        return "cannot be held monotone. Use lightgbm, xgboost or linear, or drop monotone"
    if choose == "srm" and not method.bounds_vc_dimension:
        return 'has no known VC dimension, which choose="srm" needs. Use linear, subset or tree'
    if choose in PENALTIES and choose != "srm" and not method.counts_parameters:
        return f'has no count of parameters, which choose="{choose}" needs. Use a linear method'
    return None


def _accepted(method: Method, listed: Mapping[str, Any]) -> dict[str, tuple[Any, ...]]:
    known = {**PREPROCESSING, **method.settings}
    accepted = {}
    for name, values in listed.items():
        if name not in known:
            hint = did_you_mean(name, [*method.settings, *PREPROCESSING])
            raise SurefitError(f'The method "{method.name}" has no setting "{name}". {hint}')
        try:
            accepted[name] = tuple(dict.fromkeys(known[name].accept(value) for value in values))
        except (ValueError, TypeError) as error:
            given = ", ".join(map(repr, values))
            raise SurefitError(f'"{name}" of "{method.name}" cannot be {given}. {error}') from None
    return accepted
