import re

import may_warn
import numpy as np
import pandas as pd
import pytest
from feature_tables import column, fit, names, table
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from surefit._features import text, topics
from surefit._features import text as terms
from surefit._features.base import Supervision

WORDS = [
    "Win",
    "a",
    "FREE",
    "prize!!",
    "call",
    "0800",
    "é_tude",
    "日本語",
    "it's",
    "\n",
    "😀",
    "of",
]


def sentences(count, seed=0, words=WORDS):
    random = np.random.default_rng(seed)
    return [" ".join(random.choice(words, random.integers(9))) for _ in range(count)]


def as_reference(transform, x, label, reference):
    found = {
        name.split('"', 1)[1][:-1]: j for j, name in enumerate(names(transform)) if label in name
    }
    assert sorted(found) == sorted(reference.vocabulary_)
    return x.toarray()[:, [found[term] for term in reference.get_feature_names_out()]]


@pytest.mark.parametrize(
    ("style", "kind"),
    [("sparse", TfidfVectorizer), ("words", TfidfVectorizer), ("counts", CountVectorizer)],
)
def test_words_match_scikit_learn(style, kind):
    train, new = sentences(60), [*sentences(20, 1), "unheard of", ""]
    transform, _ = fit(table(t=("text", train)), text=style)
    extra = {"sublinear_tf": True} if kind is TfidfVectorizer else {}
    longest = 1 if style == "words" else 2
    reference = kind(token_pattern=r"\w+", ngram_range=(1, longest), min_df=2, **extra).fit(train)
    found = as_reference(
        transform, transform.apply(table(t=("text", new))[1]), ": word ", reference
    )
    np.testing.assert_allclose(found, reference.transform(new).toarray(), rtol=1e-6)


def test_character_sequences_match_scikit_learn():
    def prepared(line):
        return " " + re.sub(r"\d", "0", " ".join(line.lower().split())) + " "

    def sequences(line):
        line = prepared(line) if line.strip() else ""
        return [line[j : j + n] for n in (2, 3, 4) for j in range(len(line) - n + 1)]

    train = sentences(60)
    transform, x = fit(table(t=("text", train)), text="sparse")
    reference = TfidfVectorizer(analyzer=sequences, min_df=2, sublinear_tf=True).fit(train)
    found = as_reference(transform, x, ": letters ", reference)
    np.testing.assert_allclose(found, reference.transform(train).toarray(), rtol=1e-6)


def test_more_text_than_one_batch_gives_the_same_rows(monkeypatch):
    data = table(t=("text", [*sentences(200), None, "\ud800 \x00"]))
    monkeypatch.setattr(terms, "BATCH", 700)
    monkeypatch.setattr(text, "BATCH", 700)
    transform, x = fit(data, text="sparse")
    monkeypatch.undo()
    assert x.shape[1] > 50
    np.testing.assert_allclose(x.toarray(), transform.apply(data[1]).toarray())


def test_the_form_of_a_text():
    transform, x = fit(table(t=("text", ["Call 08 NOW!", None, "a"])), numbers="raw")
    np.testing.assert_allclose(x[0, :5], [np.log(13), np.log(4), 2 / 12, 4 / 12, 1 / 12])
    assert np.isnan(column(transform, x, "t: log length")[1])


def test_target_scores_of_noise_tell_nothing_about_their_own_rows():
    data = table(t=("text", sentences(1200, words=[f"w{chr(200 + j)}" for j in range(900)])))
    y = np.random.default_rng(1).integers(2, size=1200)
    transform, x = fit(data, y, 2)
    for name in ("t: target score 1", "t: target score 2"):
        assert abs(roc_auc_score(y, column(transform, x, name)) - 0.5) < 0.06
        assert roc_auc_score(y, column(transform, transform.apply(data[1]), name)) > 0.7


@pytest.mark.parametrize("style", ["sparse", "reduced"])
@may_warn.of_the_name_c
def test_a_linear_model_finds_real_spam(shared_data, style):
    frame = pd.read_csv(shared_data / "sms_spam.csv", keep_default_na=False)
    y = (frame.drop(columns="text").iloc[:, 0] == "spam").to_numpy(int)
    columns, rows = table(text=("text", frame["text"]))
    transform, x = fit((columns, rows.take(slice(3700))), y[:3700], 2, text=style)
    model = LogisticRegression(C=10, solver="newton-cg").fit(x, y[:3700])
    assert model.score(transform.apply(rows.take(slice(3700, None))), y[3700:]) > 0.98


def test_the_ridge_score_is_scikit_learns_without_each_rows_inner_fold(monkeypatch):
    monkeypatch.setattr(topics, "RIDGE_STEPS", 40)
    rows = table(t=("text", sentences(300)))[1]
    target = Supervision(np.random.default_rng(0).normal(size=300), None, 0, 0)
    bag, x = text.fit_terms(rows, 0, "t", "words", 100, 1)
    own = topics.fit_topics([(bag, x)], target)[1][:, -1]
    ridge, folds = Ridge(topics.RIDGE_PENALTY, fit_intercept=False), PredefinedSplit(target.folds)
    expected = cross_val_predict(ridge, x.toarray(), target.responses[0], cv=folds)
    np.testing.assert_allclose(own, expected, atol=1e-3)


def test_topics_on_the_commonest_terms_read_new_rows_as_they_did_the_training_rows(monkeypatch):
    monkeypatch.setattr(topics, "MOST_TERMS", 20)
    data = table(t=("text", sentences(300)))
    transform, x = fit(data, numbers="raw")
    assert [part.width for part in transform.quantities[-1].terms] == [20, 20]
    np.testing.assert_allclose(transform.apply(data[1])[:, :-2], x[:, :-2], atol=1e-5)
