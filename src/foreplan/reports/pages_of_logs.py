"""The page of what a log shows, for someone who must decide and knows no reinforcement learning."""

from collections.abc import Mapping

import numpy as np

from foreplan.advice.estimate import Estimate
from foreplan.advice.evidence import Evidence
from foreplan.advice.measured import MeasuredAdvice, MeasuredEstimate
from foreplan.advice.plan import Advice
from foreplan.advice.wording import number_form
from foreplan.core.labels import label_text
from foreplan.reports import log_facts
from foreplan.reports.model_facts import terminal_states
from foreplan.reports.pages_parts import Aside, Page, Part, Picture, Points, Ranges, Table, Tone, left_out
from foreplan.support.intervals import Interval
from foreplan.support.words import counted

_CHANGES = 25
_FEW = 5
_THIN = 20  # tries of an action in a state
_KEEP = " --output FILE.npz keeps the rule, and foreplan apply then gives the action for new cases."
_HABIT = "The habit is what was done in the log. A state is a situation in which a choice is made."


def estimate_page(result: Estimate) -> Page:
    model, check = result.model, result.check
    name = "the advice" if isinstance(result, Advice) else "the policy"
    headline, tone = _headline(result.gain, name)
    sections: dict[str, list[Part]] = {}
    first = []
    if isinstance(result, Advice):
        changes = log_facts.changes(result, _CHANGES)
        if not changes.count:
            headline, tone = "Keep to the habit: the log gives no reason to change it.", "plain"
        elif result.columns()["forced"].any() and tone != "good":
            headline = "Forbidden actions force changes, and the log shows no gain from the advice."
        elif tone == "good":
            headline = f"The log supports changing what is done in {counted(changes.count, 'state')}."
            if check.passed:
                state, habit, action = changes.rows[1][:3]
                first = [f'The largest change is in the state "{state}". Habit: {habit}. Advice: {action}.']
        title = "What to change" if tone == "good" and check.passed else "Changes to consider"
        sections[title] = _changes(result, changes) if changes.count else []
    if tone == "good" and not check.passed:
        period = "in the past, which may not last" if check.drifts else "but the single choices are in doubt"
        headline, tone = f"The log shows {name} ahead of the habit, {period}.", "doubtful"
    sections["What to expect"] = _expectation(result, name, minimise=model.mdp.minimise)
    sections["Where the data is thin"] = _thin(result)
    assumed = [
        *model.assumptions,
        *result.notes,
        *terminal_states(model.mdp, model.unknown, ending=", where an episode ends"),
        *_checked(result),
    ]
    sections["What was assumed"] = [Points([_discount(result.discount), *assumed])]
    verdict = [result.verdict, *first, _HABIT]
    alert = [] if check.passed else [log_facts.FAILED, *check.findings]
    source = f"Worked out {log_facts.source(result)}."
    return Page(_title(name), source, headline, verdict, sections, tone, alert)


def measured_page(result: MeasuredEstimate) -> Page:
    model, name = result.model, "the advice" if isinstance(result, MeasuredAdvice) else "the policy"
    headline, tone = _headline(result.gain, name)
    if result.kept_habit:
        headline, tone = "Keep to the habit: the log supports no better plan.", "plain"
    steps, choices = log_facts.sampled_choices(result)
    differs = log_facts.percent(float((choices != model.transitions.choices[steps]).mean()))
    tries = np.bincount(model.transitions.choices, minlength=len(model.transitions.actions))
    actions = model.transitions.actions
    rarest = [
        [label_text(actions[int(at)]), f"{tries[at]:,}"] for at in np.argsort(tries, kind="stable")[:_FEW]
    ]
    header, *shares = log_facts.share_rows(result)
    sections: dict[str, list[Part]] = {
        f"What {name} does": [
            f"The states are measurements, so {name} is a rule, and no list of states. It differs from the "
            f"logged action in {differs} of the log's steps. This is how often each action is taken:",
            Table([header, *shares[:_CHANGES]], "<>>"),
            *left_out(len(shares) - _CHANGES, "more action"),
            Picture(result, "policy", f"The action that {name} takes, by the measurements."),
            Aside(
                "--output FILE.csv writes the action for each logged step."
                + _KEEP * isinstance(result, MeasuredAdvice)
            ),
        ],
        "What to expect": _expectation(result, name, minimise=model.transitions.minimise),
        "Where the data is thin": [
            "The log says nothing of measurements unlike its own. These actions were tried least:",
            Table([["action", "times tried"], *rarest], "<>"),
            Picture(result, "coverage", "Where the log's steps lie."),
        ],
        "What was assumed": [Points([_discount(result.discount), *model.assumptions, *result.notes])],
    }
    source = f"Worked out {log_facts.measured_source(result)}."
    return Page(_title(name), source, headline, [result.verdict, _HABIT], sections, tone)


def _title(name: str) -> str:
    return "Advice from a log" if name == "the advice" else "A policy, judged from a log"


def _headline(gain: Interval | None, name: str) -> tuple[str, Tone]:
    if gain is None:
        return f"The log cannot tell whether {name} is any better than the habit.", "doubtful"
    if gain.low > 0:
        return f"The log supports following {name}.", "good"
    if gain.high < 0:
        return f"The log shows that {name} does worse than the habit.", "doubtful"
    return f"The log does not show that {name} is better than the habit.", "doubtful"


def _changes(advice: Advice, changes: log_facts.Changes) -> list[Part]:
    overview: list[Part] = []
    if changes.left and changes.switches:
        overview = [
            Table(changes.switches[: 2 * _FEW + 1], "<<>>"),
            *left_out(len(changes.switches[2 * _FEW + 1 :]), "more kind", " of change"),
            "State by state, these matter most:",
        ]
    parts: list[Part] = [
        changes.title,
        *overview,
        Table(changes.rows, changes.sides),
        *left_out(changes.left, "smaller change"),
    ]
    key = (
        "The changes that matter most come first. "
        "A share in brackets is how often to take, or the habit took, that action. "
        '"Times tried" is how often the log shows the advised action, of all visits to the state. '
    )
    if not advice.check.passed:
        return [*parts, changes.caveat, Aside(key)]
    gain = changes.rows[0][-1]
    key += (
        '"Sure" is the chance that the change beats the habit. '
        f'"{gain.capitalize()}" is about how much of the whole {gain} comes from it, '
        "before allowing for luck in the choice."
    )
    return [*parts, Aside(key)]


def _expectation(result: Estimate | MeasuredEstimate, name: str, *, minimise: bool) -> list[Part]:
    named: Mapping[str, Interval] = log_facts.intervals(result, name, minimise=minimise)
    form, worth, gain = number_form(named.values()), *(("cost", "saving") if minimise else ("reward", "gain"))
    parts: list[Part] = []
    if result.gain is None:
        refusal = f"No {gain} is given, because the log cannot support one."
        parts.append(f"{refusal} A small trial of {name} would tell more.")
    else:
        parts.append(Ranges({gain: result.gain}, form, 0.0, f"no {gain}"))
    if totals := {title: interval for title, interval in named.items() if title != gain}:
        parts.append(Ranges(totals, form))
    if named:
        fading = ", with later steps counting less" * (result.discount < 1)
        key = (
            f"Each figure is the total {worth} of one episode "
            f"(one run of decisions, from where those in the log start){fading}, in the log's own units; "
            f"{'lower costs are' if minimise else 'more is'} better. "
            "The dot is the best estimate. The bar is the likely range: ranges made in this way "
            f"are meant to hold the truth {100 * result.confidence:.10g}% of the time."
        )
        parts.append(Aside(key))
    return parts


def _thin(result: Estimate) -> list[Part]:
    mdp, evidence = result.model.mdp, Evidence.of(result.model, result.discount)
    thin = np.flatnonzero(evidence.tries < _THIN)
    if len(thin):
        states = counted(len(np.unique(mdp.pair_states[thin])), "state")
        opening = (
            f"In {states}, some action was tried fewer than {_THIN} times. That holds for {len(thin):,} of "
            f"the log's {counted(mdp.n_pairs, 'pair')} of a state and an action."
        )
    else:
        opening = f"Every action that the log shows in a state was tried there at least {_THIN} times."
    parts: list[Part] = [f"{opening} The log says nothing of an action in a state where it was never tried."]
    if isinstance(result, Advice):
        return [*parts, log_facts.GATHER, Table(log_facts.trial_rows(result.try_next(_FEW).columns()), "<<>")]
    if len(thin):
        least = thin[np.argsort(evidence.tries[thin], kind="stable")[:_FEW]]
        table = {
            "state": mdp.states.array[mdp.pair_states[least]],
            "action": mdp.actions.array[mdp.pair_actions[least]],
            "count": evidence.tries[least].round().astype(np.int64),
        }
        parts += ["These were tried least:", Table(log_facts.trial_rows(table), "<<>")]
    return parts


def _discount(discount: float) -> str:
    if discount == 1:
        return "All steps of an episode count alike, however late they come (discount 1)."
    return (
        f"Each step counts {100 * discount:.13g}% as much as the one before (discount {discount:.15g}), "
        f"so the figures look about {counted(round(1 / (1 - discount)), 'step')} ahead."
    )


def _checked(result: Estimate) -> list[str]:
    claim = "What follows an action depends only on the state, and does not change over time."
    if not result.check.passed:
        return []
    if any(test.clue for test in result.check.tests.values()):
        return [
            f"{claim} The log was tested for this and shows no fault, though a small log may be unable to."
        ]
    return [f"{claim} This log allows no test of that."]
