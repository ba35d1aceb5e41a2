"""Choose a wear model by a stepwise search, in which each effect must pay a price in log-likelihood."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from helpers.arrays import Array, Rng
from helpers.degradation.fitting import Fit, fit_process
from helpers.degradation.fleet.families import FAMILIES
from helpers.degradation.fleet.likelihood import gauge_step, log_likelihoods
from helpers.degradation.fleet.parameters import EFFECTS, WearModel, too_few_to_compare
from helpers.degradation.fleet.process import WearProcess
from helpers.degradation.histories import Histories
from helpers.errors import InputError

SHORTLIST = 4
# The gain in log-likelihood that each effect must bring, so that ties go to the simpler model.
PRICES = {"noise": 2.5, "rates": 1.5, "curve": 6, "knee": 8, "fast": 4, "jumps": 5, "start": 4}


def standard_error(terms: Array) -> float:
    """Of their sum."""
    return float(np.sqrt(len(terms)) * terms.std(ddof=1)) if len(terms) > 1 else 0.0


def choose_model(
    histories: Histories, family: str, effects: Sequence[str] | str | None, limit: float
) -> list[Fit]:
    """The shortlist, best first. A named family is the plain one unless `effects` adds to it."""
    if effects is None:
        effects = "auto" if family == "auto" else ()
    families = [name for name in FAMILIES if name != "gp"] if family == "auto" else [family]
    search = _Stepwise(histories, families, limit)
    fits = search.all_effects() if effects == "auto" else search.with_effects(_named(effects))
    return [fits[0], *(fit for fit in fits[1:SHORTLIST] if fit.log_likelihood > -1e100)]


def rivals(shortlist: list[Fit], rng: Rng) -> list[tuple[WearProcess, float]]:
    """The other models, and the share of resampled fleets that would choose each."""
    scores = np.transpose([fit.estimate.log_likelihoods for fit in shortlist])
    counts = rng.multinomial(len(scores), np.full(len(scores), 1 / len(scores)), size=200)
    winners = np.argmax(counts @ scores - [_price(fit.model) for fit in shortlist], axis=1)
    shares = np.bincount(winners, minlength=len(shortlist)) / len(winners)
    return [(fit.process, share) for fit, share in zip(shortlist[1:], shares[1:], strict=True) if share]


def _named(effects: Sequence[str] | str) -> dict[str, bool]:
    listed = effects.split(",") if isinstance(effects, str) else effects
    names = {each.strip() for each in listed} - {"none"}
    if unknown := names - set(EFFECTS):
        raise InputError(
            f"There is no effect {min(unknown)!r}. Choose auto, none, or from: {', '.join(EFFECTS)}."
        )
    return dict.fromkeys(names, True)


def _price(model: WearModel) -> float:
    # The filter is roughest at a knee, where it can mistake noise for one.
    return sum(PRICES[effect] for effect in model.effects) + PRICES["knee"] * (model.knee and model.noise)


def _penalised_loss(fit: Fit) -> float:
    return _price(fit.model) - np.nan_to_num(fit.log_likelihood, nan=-1e300)


class _Stepwise:
    """Each model is fitted once, starting from the best so far."""

    def __init__(self, histories: Histories, families: list[str], limit: float) -> None:
        self.histories, self.families, self.limit = histories, families, limit
        self.fits: dict[WearModel, Fit] = {}

    @property
    def ranked(self) -> list[Fit]:
        return sorted(self.fits.values(), key=_penalised_loss)

    @property
    def best(self) -> WearModel:
        return self.ranked[0].model

    def with_effects(self, effects: dict[str, bool]) -> list[Fit]:
        for family in self.families:
            self._try(WearModel(family, **effects), tolerance=0.02 if len(self.families) == 1 else 0.3)
        return self.ranked

    def all_effects(self) -> list[Fit]:
        histories = self.histories
        # A few units cannot show that all are alike, and a gauge that rounds coarsely is a noisy one.
        needed = {
            "rates": too_few_to_compare(histories),
            "noise": gauge_step(histories.steps.change) > histories.steps.change.mean() / 2,
        }
        # With noise, one-way families are slow to fit and differ little, so they wait until the end.
        for family in self.families:
            model = WearModel(family, **needed)
            if not self.fits or not model.suited_to(histories).noise:
                self._try(model)
        self._change(rates=True)
        for family in self.families:  # unequal rates make any family's steps look skewed
            if not replace(self.best, family=family).suited_to(histories).noise:
                self._change(family=family)
        self._change(noise=True)
        self._change(fast=True)  # before a curve can take them for a rise in speed
        self._try_curve()
        self._change(rates=True)  # a missing curve may have hidden these
        self._change(noise=True)
        if len(histories.steps) >= 30:
            if self.best.curve:
                self._change(curve=False, knee=True)
                self._change(curve=True, knee=True)
            process = self.ranked[0].process
            if self.best.curve and process.start_spread > max(self.limit / 100, process.noise):
                self._change(start=True)
            self._change(jumps=True)
        for family in self.families:
            self._try_if_close(replace(self.best, family=family))
        for effect in self.best.effects:
            if not needed.get(effect):
                self._try_if_close(replace(self.best, **{effect: False}))  # type: ignore[arg-type]
        return self.ranked

    def _try_curve(self) -> None:
        """A curve needs twice the evidence to reach far beyond most logs, or to slow down beyond them."""
        straight = self.ranked[0]
        self._change(curve=True)
        curved, reach = self.ranked[0], np.median(self.histories.value[self.histories.last]) / self.limit
        slows = curved.process.speed_at(self.limit) < straight.process.speed[0]
        doubtful = curved is not straight and reach < (0.9 if slows else 0.5)
        if doubtful and curved.log_likelihood - straight.log_likelihood < 2 * PRICES["curve"]:
            del self.fits[curved.model]

    def _try_if_close(self, model: WearModel) -> None:
        """Fit it only if it comes near the best model even at that one's values."""
        best, model = self.ranked[0], model.suited_to(self.histories)
        if model.noise and not best.model.noise:
            close = (self.histories.steps.change < 0).mean() < 0.03
        else:
            with np.errstate(all="ignore"):
                rough = log_likelihoods(best.as_model(model), self.histories).sum()
            slow_to_fit = model.noise and model.family != best.model.family
            close = rough > best.log_likelihood - (10 if slow_to_fit else 40)
        if close:
            self._try(model)

    def _change(self, **changes: bool | str) -> None:
        self._try(replace(self.best, **changes))  # type: ignore[arg-type]

    def _try(self, model: WearModel, tolerance: float = 0.3) -> None:
        model = model.suited_to(self.histories)
        if model not in self.fits:
            near = self.ranked[0] if self.fits else None
            self.fits[model] = fit_process(
                self.histories, model, up_to=self.limit, tolerance=tolerance, near=near
            )
