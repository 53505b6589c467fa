"""The spam commands, and the filter in a real delivery pipe."""

import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest

import plainfit as pf
from plainfit.cli import main
from plainfit.spam.samples import sample_mail

MESSAGES, LABELS = sample_mail()
FILTER = [sys.executable, "-m", "plainfit", "spam", "filter"]
TRAIN = "train --spam spam --ham ham"


@pytest.fixture(autouse=True)
def mail(tmp_path, monkeypatch):
    """Work in a folder that has spam/, ham/ and a filter, spam.npz."""
    monkeypatch.chdir(tmp_path)
    for number, (message, label) in enumerate(zip(MESSAGES, LABELS, strict=True)):
        (tmp_path / label).mkdir(exist_ok=True)
        (tmp_path / label / f"{number:02}.eml").write_bytes(message)
    pf.save(pf.SpamFilter().fit(MESSAGES, LABELS), "spam.npz")


@pytest.fixture
def spam(capsys):
    def run(command, status=0):
        assert main(["spam", *command.split()]) == status
        return capsys.readouterr()

    return run


def test_train_reports_on_a_test_part_and_learns_from_everything(spam):
    facts = json.loads(spam(f"{TRAIN} --save new.npz --json").out)
    assert facts["test_accuracy"] >= 0.9
    assert facts["test"]["n_ham"] + facts["test"]["n_spam"] == 10
    assert pf.load("new.npz").weights_ == pytest.approx(pf.load("spam.npz").weights_)
    assert "Test" in spam(f"{TRAIN} --no-headers --stem none --risk 0.1").out


@pytest.mark.slow
def test_report(spam, tmp_path):
    spam(f"{TRAIN} --report spam.html")
    assert "wrongly flagged" in (tmp_path / "spam.html").read_text(encoding="utf-8")


def test_check_and_words(spam):
    out, err = spam("check spam.npz spam ham --explain")
    assert [line.split()[0] for line in out.splitlines()] == LABELS
    assert out.split()[2] == os.path.join("spam", "00.eml")
    assert err == "Flagged 24 of 48 messages.\n"
    results = json.loads(spam("check spam.npz ham --json").out)["messages"]
    assert [result["verdict"] for result in results] == ["ham"] * 24
    assert "click" in spam("words spam.npz").out
    assert len(json.loads(spam("words spam.npz -n 3 --json").out)["ham"]) == 3


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("train --spam spma --ham ham", "spma: No such file"),
        ("train --spam empty --ham ham", "no messages in --spam empty"),
        ("train --spam spam --ham .", "overlap"),
        (f"{TRAIN} --save ham/24.eml", "inside the input"),
        (f"{TRAIN} --stem klingon", "stem must be"),
        ("words spam/00.eml", "not a plainfit model"),
        ("check other.npz ham", "not a spam filter"),
    ],
)
def test_a_mistake_gets_one_line(spam, command, complaint):
    os.mkdir("empty")
    pf.save(pf.PresenceVectorizer().fit(["some words"]), "other.npz")
    out, err = spam(command, status=1)
    assert (out, err.count("\n")) == ("", 1)
    assert complaint in err


def test_filter_keeps_every_byte_and_loads_no_scipy():
    raw = MESSAGES[0].replace(b"\n", b"\r\n") + b"\0\xff\x1a no last line end"
    command = [sys.executable, "-X", "importtime", *FILTER[1:], "spam.npz"]
    done = subprocess.run(command, input=b"X-Spam-Flag: NO\r\n" + raw, capture_output=True)
    flag, status, rest = done.stdout.split(b"\r\n", 2)
    assert (done.returncode, flag, rest) == (0, b"X-Spam-Flag: YES", raw)
    assert status.startswith(b"X-Spam-Status: Yes, score=")
    assert b"scipy" not in done.stderr


@pytest.mark.parametrize("arguments", [["gone.npz"], ["spam/00.eml"], [], ["--oops", "spam.npz"]])
def test_a_failing_filter_passes_the_message_on(arguments):
    raw = b"X-Spam-Flag: NO\n" + MESSAGES[0]
    done = subprocess.run([*FILTER, *arguments], input=raw, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr.count(b"\n")) == (75, raw, 1)


def test_a_filter_that_cannot_write_asks_to_be_tried_again():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*FILTER, "spam.npz"], input=MESSAGES[0], stdout=writer)
    os.close(writer)
    assert done.returncode == 75


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("procmail"), reason="procmail is not installed")
@pytest.mark.parametrize(("model", "n_junk"), [("spam.npz", 1), ("gone.npz", 0)])
def test_through_procmail(tmp_path, model, n_junk):
    settings = [f"{name}={os.environ[name]}" for name in ["PYTHONPATH"] if name in os.environ]
    (tmp_path / "recipes").write_text(
        f"SHELL=/bin/sh\nMAILDIR={tmp_path}\nDEFAULT={tmp_path}/Inbox/\nORGMAIL={tmp_path}/Lost/\n"
        f":0fw\n| {shlex.join([*FILTER, model])}\n"
        ":0\n* ^X-Spam-Flag: YES\nJunk/\n"
    )
    sent = [MESSAGES[0], MESSAGES[-1]]
    for message in sent:
        subprocess.run(["procmail", "-m", *settings, "./recipes"], input=message, check=True)
    boxes = [list(pf.read_mail(box)) if os.path.isdir(box) else [] for box in ("Junk", "Inbox")]
    assert len(boxes[0]) == n_junk
    delivered = sorted(raw[raw.index(b"From: ") :].rstrip() for box in boxes for raw in box)
    assert delivered == sorted(message.rstrip() for message in sent)
