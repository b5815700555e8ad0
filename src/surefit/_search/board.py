"""Where the search stands: every attempt so far, the leader, and the blend of the moment."""

from dataclasses import dataclass, field

from surefit._models.registry import BASELINE
from surefit._search.attempt import Attempt, Proposal
from surefit._search.ensembling import MOST_CANDIDATES, blend, blend_weights
from surefit._search.scoring import Objective
from surefit._utils.arrays import Floats, Ints
from surefit.stats._best_set import is_beaten

FEWEST_RACED_ROWS = 100
TRIAL_SHARE_IN_BLEND = 0.1


@dataclass(eq=False)
class Board:
    objective: Objective
    # Whether the predictor will be a blend, so that a weak but different candidate has worth.
    blends: bool
    attempts: list[Attempt] = field(default_factory=list)
    by_proposal: dict[str, Attempt] = field(default_factory=dict)
    # As of the last `refresh`.
    leader: Attempt | None = None
    weights: dict[Attempt, float] = field(default_factory=dict)
    outputs: Floats | None = None
    # The guide loss of the blend after each `refresh`, with the number of attempts finished.
    history: list[tuple[int, float]] = field(default_factory=list)

    def attempt_at(self, proposal: Proposal) -> Attempt | None:
        return self.by_proposal.get(proposal.key)

    def usable(self) -> list[Attempt]:
        """The attempts that may be chosen, best first."""
        usable = [attempt for attempt in self.attempts if attempt.usable]
        return sorted(usable, key=lambda attempt: (attempt.scored.loss, attempt.scored.guide))

    def contenders(self) -> list[Attempt]:
        """Those worth offering to a blend. The baseline is in one only when it is the leader."""
        usable = self.usable()
        if not usable or not self.blends or usable[0].candidate.method == BASELINE:
            return usable[:1]
        firsts = {attempt.candidate.method: attempt for attempt in reversed(usable)}
        return [
            attempt
            for rank, attempt in enumerate(usable)
            if attempt.candidate.method != BASELINE
            and (rank < MOST_CANDIDATES or attempt in self.weights or attempt in firsts.values())
        ]

    def refresh(self) -> None:
        contenders = self.contenders()
        if not contenders:
            return
        outputs = [attempt.scored.outputs for attempt in contenders]
        weights = blend_weights(outputs, self.objective, thorough=False)
        self.leader = contenders[0]
        self.weights = {a: float(w) for a, w in zip(contenders, weights, strict=True) if w > 0}
        self.outputs = blend(outputs, weights)
        finished = sum(attempt.status != "running" for attempt in self.attempts)
        self.history.append((finished, self.objective.guide(self.objective.essence(self.outputs))))

    def is_hopeless(self, outputs: Floats, places: Ints) -> bool:
        """Whether these rows show a candidate to lose to the leader, and to add nothing to it."""
        if self.leader is None or self.outputs is None or len(places) < FEWEST_RACED_ROWS:
            return False
        objective = self.objective.take(places)
        if self.blends:
            now, own = objective.essence(self.outputs[places]), objective.essence(outputs)
            mixed = now + TRIAL_SHARE_IN_BLEND * (own - now)
            if objective.guide(mixed) < objective.guide(now):
                return False
        leader = objective.row_losses(self.leader.scored.rounds[0][places])
        group, ordered = objective.outcomes.group, objective.outcomes.ordered
        return is_beaten(objective.row_losses(outputs), leader, objective.weight, group, ordered)
