"""The filter on the SpamAssassin corpus, beside bogofilter."""

import shutil
import subprocess
from itertools import permutations

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import plainfit as pf

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def corpus(data_dir, tmp_path_factory):
    """The files, their messages, and whether each is spam."""
    folder = tmp_path_factory.mktemp("spamassassin")
    shutil.unpack_archive(data_dir / "spamassassin" / "spamassassin.tar.xz", folder)
    files = sorted(folder.glob("*/*"))
    messages = list(pf.read_mail(folder))
    assert len(files) == len(messages) == 6046
    is_spam = np.array([file.parent.name.startswith("spam") for file in files])
    return np.array(files), np.array(messages, dtype=object), is_spam


def splits(is_spam, n_seeds):
    """Yield the rows of training and validation together, and those of test."""
    for seed in range(n_seeds):
        parts = pf.split(np.arange(len(is_spam)), is_spam, random_state=seed)
        training, validation, test = (rows for rows, _ in parts)
        yield np.concatenate([training, validation]), test


def quality(is_spam, scores):
    return np.mean((scores > 0) == is_spam), 1 - roc_auc_score(is_spam, scores)


def filter_quality(corpus, known, test, **settings):
    _, messages, is_spam = corpus
    model = pf.SpamFilter(**settings).fit(messages[known], is_spam[known])
    return quality(is_spam[test], model.decision_function(messages[test]))


def bogofilter_quality(corpus, known, test, folder):
    files, _, is_spam = corpus

    def run(option, rows):
        command = ["bogofilter", "-C", "-d", folder, option, "-b"]
        names = "".join(f"{file}\n" for file in files[rows])
        return subprocess.run(command, input=names, text=True, capture_output=True).stdout

    run("-s", known[is_spam[known]])
    run("-n", known[~is_spam[known]])
    chances = np.array([float(line.split()[-1]) for line in run("-TT", test).splitlines()])
    return quality(is_spam[test], chances - 0.5)


@pytest.mark.skipif(not shutil.which("bogofilter"), reason="bogofilter is not installed")
def test_accurate_and_twice_as_good_at_ranking_as_bogofilter(corpus, tmp_path_factory):
    ours, theirs = [], []
    for known, test in splits(corpus[2], 10):
        ours.append(filter_quality(corpus, known, test))
        theirs.append(bogofilter_quality(corpus, known, test, tmp_path_factory.mktemp("words")))
    (accuracy, misranked), peer = np.mean(ours, axis=0), np.mean(theirs, axis=0)
    print(f"accuracy and 1 - AUC: ours {accuracy, misranked}, bogofilter's {peer}")
    assert accuracy >= 0.993
    assert misranked <= peer[1] / 2


@pytest.mark.skipif(not shutil.which("bogofilter"), reason="bogofilter is not installed")
def test_better_than_bogofilter_on_mail_collected_at_another_time(corpus, tmp_path_factory):
    folders = np.array([file.parent.name for file in corpus[0]])
    half_of_hard = (folders == "hard_ham") & (np.arange(len(folders)) % 2 == 1)
    ours, theirs = [], []
    for spam in "spam", "spam_2":
        side = np.isin(folders, ["easy_ham", spam]) | half_of_hard
        for known, test in permutations([np.flatnonzero(side), np.flatnonzero(~side)]):
            ours.append(filter_quality(corpus, known, test))
            theirs.append(bogofilter_quality(corpus, known, test, tmp_path_factory.mktemp("words")))
    (accuracy, misranked), peer = np.mean(ours, axis=0), np.mean(theirs, axis=0)
    print(f"accuracy and 1 - AUC: ours {accuracy, misranked}, bogofilter's {peer}")
    assert accuracy >= peer[0] + 0.02
    assert misranked <= peer[1] * 0.6


def test_a_filter_trained_on_whole_mail_judges_plain_text(corpus):
    _, messages, is_spam = corpus
    known, test = next(splits(is_spam, 1))
    model = pf.SpamFilter().fit(messages[known], is_spam[known])
    greetings = ["hello", "Hi", "Please call me", "Happy birthday!", "Are you free for lunch?"]
    assert not model.predict(greetings).any()
    assert model.predict_one("You have won $5,000. Click http://x.example to claim your prize now")
    assert model.score(map(pf.mail_text, messages[test]), is_spam[test]) >= 0.97


def test_without_headers(corpus):
    results = [filter_quality(corpus, *split, headers=False) for split in splits(corpus[2], 10)]
    accuracy, misranked = np.mean(results, axis=0)
    print(f"accuracy and 1 - AUC: {accuracy, misranked}")
    assert accuracy >= 0.988
    assert misranked <= 0.001
