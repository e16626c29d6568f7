"""Fits the ranking's weights on three sets, and scores each chat with weights that were fitted without it."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import sets
import vector_cache

from langmem_plus import Memory
from langmem_plus._loop.recall import rank
from langmem_plus.testing import Clock

RIDGE = 5e-4
FOLDS = 5
NEWTON_STEPS = [0.3] * 4 + [0.9] * 5


class Case(NamedTuple):
    """One question: a row of signals for each candidate, and which of the candidates are its evidence."""

    set_name: str
    fold: int
    signals: np.ndarray
    is_evidence: np.ndarray
    evidence_count: int


def case_for(scope, question, evidence, set_name, fold):
    """Runs a real search, and looks over the ranking's shoulder."""
    seen, real = [], rank.signals
    rank.signals = lambda pool: seen.append((pool, real(pool))) or seen[-1][1]
    try:
        scope.recall(question, k=10, kinds=["episode"])
    finally:
        rank.signals = real
    pool, signals = seen[-1]
    with scope._use_cases.audit.db.read() as tx:
        ids = dict(tx.all("SELECT seq, message_id FROM records WHERE message_id IN ??", list(evidence)))
    is_evidence = np.isin(pool.table["record"][pool.rows], list(ids))
    return Case(set_name, fold, np.array([signals[name] for name in rank.WEIGHTS]).T, is_evidence, len(set(evidence)))


def collect(data):
    clock = Clock()
    for set_name in sets.CHATS:
        for number, corpus in enumerate(sets.chats(data, set_name)):
            with Memory.temporary(chroma=None, clock=clock) as memory:
                corpus.record(memory.scope("s"))
                memory.flush()
                clock.now = corpus.sessions[-1][1]
                for question in corpus.questions:
                    yield case_for(memory.scope("s"), question.text, question.evidence, set_name, number % FOLDS)


def fit(cases):
    """Softmax over each question's candidates, by damped Newton steps. A small set's questions count for more."""
    sizes = {name: sum(case.set_name == name for case in cases) for name in {case.set_name for case in cases}}
    weights = np.zeros(len(rank.WEIGHTS))
    for step in NEWTON_STEPS:
        gradient, hessian = 2 * RIDGE * len(cases) * weights, 2 * RIDGE * len(cases) * np.eye(len(weights))
        for case in cases:
            wanted = case.is_evidence / case.evidence_count * (max(sizes.values()) / sizes[case.set_name]) ** 0.5
            totals = case.signals @ weights
            chance = np.exp(totals - totals.max())
            chance /= chance.sum()
            centred = case.signals - chance @ case.signals
            gradient -= wanted @ centred
            hessian += wanted.sum() * centred.T @ (centred * chance[:, None])
        weights -= step * np.linalg.solve(hessian, gradient)
    return weights


def report(cases):
    held_out = defaultdict(list)
    for fold in range(FOLDS):
        weights = fit([case for case in cases if case.fold != fold])
        for case in (case for case in cases if case.fold == fold):
            top = np.argsort(-case.signals @ weights)[:10]
            held_out[case.set_name].append(case.is_evidence[top].sum() / case.evidence_count)
    print("recall@10, each chat held out:", {name: round(float(np.mean(found)), 3) for name, found in held_out.items()})
    print({name: round(float(weight), 2) for name, weight in zip(rank.WEIGHTS, fit(cases), strict=True)})


if __name__ == "__main__":
    parser = sets.arguments(__doc__)
    vector_cache.add_option(parser)
    options = parser.parse_args()
    if options.cache:
        vector_cache.install(options.cache)
    report(list(collect(options.data)))
