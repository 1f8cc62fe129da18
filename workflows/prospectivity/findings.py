"""A prospectivity study in a few plain sentences. None rests on a point with skipped pairs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr

from deadzone.tasks.decisions.quotes import CHANCE
from deadzone.tasks.validation.camps import FEWEST_CAMPS
from deadzone.workflows.prospectivity.decisions import TOP
from deadzone.workflows.prospectivity.validated import ValidatedRun
from deadzone.workflows.wording import counted, length, listed, percent

SUSPICIOUS_AUC = 0.99
MUCH_GROUND = 0.25
FEW_DEPOSITS = 15
CLUSTERED = 0.75  # camps for each deposit; random ones have about 0.94
FEWEST_NEGATIVES = 20  # against each deposit, for its rank to mean anything


def ground_names(run: ValidatedRun) -> dict[str, str]:
    first = run.radii[0]
    return {"near": f"at a radius of {length(first, True)}" if first else f"near {run.anchor}s", "new": "on new ground"}


@dataclass(frozen=True, eq=False)
class Findings:
    run: ValidatedRun
    quoted: xr.Dataset
    rates: xr.Dataset

    def sentences(self) -> list[str]:
        if not self._grounds:
            return [
                f"No AUC can be quoted: every model skipped pairs even at {length(self.run.radii[0], True)}. "
                "Add smaller radii or more deposits, or ask for fewer neighbours."
            ]
        if self.quoted.camps < FEWEST_CAMPS:
            said = [self._too_few_camps()]
        elif not self.any_skill:
            said = [self._no_skill(), self._location_only(), self._distances()]
        else:
            said = [self._headline(), self._distances(), self._ties(), self._baseline(), self._rates(), self._control()]
        return [sentence[0].upper() + sentence[1:] for sentence in (*said, *self._cautions()) if sentence]

    @property
    def any_skill(self) -> bool:
        return bool(self._own["beats_chance"].any())

    @cached_property
    def best(self) -> str:
        """An ensemble, unless another model is clearly better, or alone has skill: so small a lead is mostly luck."""
        if not self._grounds:
            return self.run.models[0]
        own = self._own.sel(ground=self._deciding)
        sound = own["auc"].notnull() & ~own["worse_than_best"] & (own["beats_chance"] | ~own["beats_chance"].any())
        leaders = [name for name, family in self.run.families.items() if family.leads and sound.sel(model=name)]
        return str(own["auc"].sel(model=leaders).idxmax("model").item()) if leaders else self._highest

    @cached_property
    def _highest(self) -> str:
        return str(self._own["auc"].sel(ground=self._deciding).idxmax("model").item())

    @cached_property
    def _own(self) -> xr.Dataset:
        return self.quoted.sel(model=~self.quoted["baseline"])

    @cached_property
    def _grounds(self) -> list[str]:
        """Those on which any model has a figure."""
        return list(self._own["ground"].values[self._own["auc"].notnull().any("model")].tolist())

    @cached_property
    def _deciding(self) -> str:
        """Models are ranked on new ground, unless they show skill only near the known deposits."""
        skilled = [ground for ground in self._grounds if (self._own["ci_low"].sel(ground=ground) > CHANCE).any()]
        return (skilled or self._grounds)[-1]

    @cached_property
    def _of_best(self) -> dict[str, xr.Dataset]:
        quotes = {where: self.quoted.sel(model=self.best, ground=ground) for ground, where in self._names.items()}
        return {where: quote for where, quote in quotes.items() if np.isfinite(quote["auc"])}

    @property
    def _names(self) -> dict[str, str]:
        return ground_names(self.run)

    def _figures(self) -> str:
        interval = f"{100 * self.quoted.confidence:g}% interval"
        return " and ".join(
            f"{float(quote['auc']):.2f} {where}"
            + (f" ({interval} {float(low):.2f} to {float(quote['ci_high']):.2f})" if np.isfinite(low) else "")
            for where, quote in self._of_best.items()
            for low in [quote["ci_low"]]
        )

    def _no_skill(self) -> str:
        count = self._own.sizes["model"]
        luck = f"which luck can give the best of {count} models" if count > 1 else "which is not clearly above 0.5"
        return (
            f"On these data no model beats chance. '{self.best}' has an AUC of {self._figures()}, {luck} with "
            f"{counted(len(self.run.deposits), 'deposit')}. Do not choose targets from these models."
        )

    def _too_few_camps(self) -> str:
        return (
            f"The {len(self.run.deposits):,} deposits lie in {counted(self.quoted.camps, 'camp')}, too few to show "
            f"whether a model can find another. '{self.best}' has an AUC of {self._figures()}, which only says that it "
            "knows those places again, and has no interval. Add deposits from other camps, or map a smaller area."
        )

    def _location_only(self) -> str:
        skilled = self.quoted["beats_chance"].sel(model=self.quoted["baseline"]).any()
        return "Location alone does better than chance: the deposits cluster." if skilled else ""

    def _headline(self) -> str:
        first = self._own.sizes["model"] > 1 and self.best == self._highest
        rank = f" ranks first {self._names[self._deciding]}. It" if first else ""
        said = f"'{self.best}'{rank} has an AUC of {self._figures()}, where 0.5 is chance and 1 is perfect."
        for where, quote in self._of_best.items():
            if not quote["beats_chance"]:
                picked = quote["ci_low"] > CHANCE and self._own.sizes["model"] > 1
                allowing = f", allowing for its being picked from {self._own.sizes['model']} models" if picked else ""
                said += f" It is not clearly better than chance {where}{allowing}."
        return said

    def _distances(self) -> str:
        about, plural = self.quoted.attrs, self.run.mapped == "negatives"
        last, cut_short = length(about["last_radius"], True), about["last_radius"] < float(self.run.radii[-1])
        said = (
            f"Half of the {self.run.mapped} {'lie' if plural else 'lies'} over {length(about['median_distance'])} "
            f"from a {self.run.anchor}, and {percent(about['beyond_last_radius'])} beyond {last}, the last radius"
            f"{' without skipped pairs' if cut_short else ''}."
        )
        if "new" not in self._grounds:
            return (
                f"{said} A figure for new ground needs at least two radii without skipped pairs, "
                f"and one that reaches a tenth of the {self.run.mapped}."
            )
        if about["beyond_last_radius"] > MUCH_GROUND:
            said += " Nothing was measured that far out, so the figure for new ground may be too high."
            if not cut_short:
                said += " Add larger radii."
        if self.any_skill:
            said += (
                " Quote the figure for new ground if only a small part of the area was explored, and the other if "
                "undiscovered deposits lie among the known ones. The data cannot say which holds."
            )
        return said

    def _ties(self) -> str:
        others = self._own.sel(ground=self._deciding).drop_sel(model=self._highest)
        names, scored, worse = others["model"].values, others["auc"].notnull().values, others["worse_than_best"].values
        said = []
        if len(tied := names[scored & ~worse]):
            said.append(f"The data cannot tell '{self._highest}' apart from {listed(tied, 'or')}.")
        if self.best != self._highest:
            figure = f"{float(self._own['auc'].sel(model=self._highest, ground=self._deciding)):.2f}"
            said.insert(0, f"'{self._highest}' has {figure} {self._names[self._deciding]}.")
            said.append(f"Use '{self.best}': a blend of models is the safer choice.")
        if worse.any():
            said.append(
                f"'{self._highest}' is clearly better than {listed(names[worse])} {self._names[self._deciding]}."
            )
        if not scored.all():
            said.append(f"Skipped pairs leave {listed(names[~scored])} out of the comparison.")
        return " ".join(said)

    def _baseline(self) -> str:
        if not (alone := self.quoted["auc"].sel(model=self.quoted["baseline"])).size:
            return ""
        compared = [where for where, quote in self._of_best.items() if np.isfinite(quote["over_baseline"])]
        if not compared:
            return "The baselines skipped pairs, so they cannot show what location earns."
        figures = " and ".join(
            f"{float(own.max()):.2f} {where} ('{own.idxmax('model').item()}')"
            for ground, where in self._names.items()
            if where in compared
            for own in [alone.sel(ground=ground)]
        )
        beaten = [where for where in compared if self._of_best[where]["beats_baseline"]]
        if len(beaten) == len(compared):
            verdict = "clearly beats that"
        elif beaten:
            verdict = f"clearly beats that only {beaten[0]}"
        else:
            verdict = "does not clearly beat that, so its skill may be location rather than geology"
        return f"Location alone gives {figures}. '{self.best}' {verdict}. {self._crossing()}".strip()

    def _crossing(self) -> str:
        """From which radius on the evidence is ahead of both baselines."""
        curves = self.run.dataset.sel(scheme="lpo")
        aucs = curves["auc"].where(curves["pairs_skipped"] == 0)
        leads = (aucs.sel(model=self.best) - aucs.sel(model=curves["baseline"]).max("model")).dropna("radius")
        radii, ahead = leads["radius"].values, np.logical_and.accumulate(leads.values[::-1] > 0)[::-1]
        if len(radii) < 2:
            return ""
        if not ahead.any():
            return f"Even at a radius of {length(radii[-1], True)}, location alone scores at least as high."
        since = "at every radius" if ahead.all() else f"from a radius of {length(radii[ahead][0], True)} on"
        return f"On these samples, the evidence scores higher than location {since}."

    def _rates(self) -> str:
        if self.run.dataset.sizes["pair"] < FEWEST_NEGATIVES * len(self.run.deposits):
            return ""
        found = self.rates["prediction_rate"].sel(model=self.best, top=TOP).values
        rates = " and ".join(
            f"{percent(np.nansum(found * quote['weight'].values))} {'of held-out deposits ' if not at else ''}{where}"
            for at, (where, quote) in enumerate(self._of_best.items())
        )
        return f"Searching the top {TOP:.0%} of the {self.run.searched} by '{self.best}' finds {rates}."

    def _control(self) -> str:
        if "control_auc" not in self.run.dataset or "new" not in self._grounds:
            return ""
        at = self.run.dataset.sel(model=self.best, scheme="lpo", radius=self.quoted.last_radius)
        if at["pairs_skipped"] or np.isnan(at["control_auc"]):
            return ""
        zoned, control = round(float(at["auc"]), 2), round(float(at["control_auc"]), 2)
        cause = "The gap is what distance costs, beyond lost data" if control > zoned else "Lost data explains any fall"
        return (
            f"At {length(self.quoted.last_radius, True)}, '{self.best}' scores {zoned:.2f}, and {control:.2f} when as "
            f"many training rows are removed at random. {cause}."
        )

    def _cautions(self) -> list[str]:
        said, deposits = [], len(self.run.deposits)
        if self.run.leaks_groups:
            said.append(
                "With hold_out_groups = false, models were trained on the other samples of the deposit being tested. "
                "The AUC at small radii is too high."
            )
        if (perfect := (self._own["auc"] >= SUSPICIOUS_AUC).any("ground").values).any():
            said.append(
                f"The AUC of {listed(self._own['model'].values[perfect])} is close to 1. Check that no feature was "
                "made from the known deposits, and that the samples of one deposit are one group."
            )
        camps = self.quoted.camps
        if FEWEST_CAMPS <= camps <= CLUSTERED * deposits:
            rough = " With so few, intervals and tests are rough." if camps < FEW_DEPOSITS else ""
            said.append(f"The {deposits:,} deposits lie in {camps:,} camps.{rough}")
        elif deposits < FEW_DEPOSITS and camps >= FEWEST_CAMPS:
            said.append(f"With only {counted(deposits, 'deposit')}, intervals and tests are rough.")
        return said
