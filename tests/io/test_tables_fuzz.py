"""Seeded fuzzing of the layout finder. PLAINFIT_FUZZ_ROUNDS lengthens it."""

import csv
import io
import os
import random

import numpy as np

import plainfit as pf
from plainfit.io.tables import TableError

ROUNDS = int(os.environ.get("PLAINFIT_FUZZ_ROUNDS", "200"))
WORDS = ["red", "New York", "a;b", "c, d", 'say "hi"', "Zoë", "two\nlines", "x^2"]
TITLES = [
    [],
    [],
    [["Report"]],
    [["Sales, by region"], []],
    [["Made:", "today"], ["Page 1 of 2"], []],
]


def random_table(rng):
    n_rows = rng.choice([3, 5, 12, 40])
    makers = [
        lambda: rng.randint(-50, 20_000),
        lambda: round(rng.uniform(-3000, 3000), 2),
        lambda: round(rng.uniform(1, 9), 3),
        lambda: rng.choice(WORDS),
    ]
    kinds = [rng.choice(makers[:3]), *rng.choices(makers, k=rng.randint(1, 5))]
    rng.shuffle(kinds)
    return {f"col {at}": [make() for _ in range(n_rows)] for at, make in enumerate(kinds)}


def save_messily(table, rng):
    separator = rng.choice(",;\t|")
    marks = str.maketrans(".,", ",.") if separator == ";" and rng.random() < 0.7 else {}
    grouping = rng.choice(["", "", ","])

    def spell(value):
        return value if isinstance(value, str) else format(value, grouping).translate(marks)

    rows = [list(table), *([*map(spell, row)] for row in zip(*table.values(), strict=True))]
    for _ in range(rng.choice([0, 0, 3])):
        rows.insert(rng.randrange(len(rows) + 1), [])
    rows = [*rng.choice(TITLES), *rows]
    if rng.random() < 0.5:
        margin, width = [""] * rng.randint(0, 1), len(table) + rng.randint(0, 2)
        rows = [margin + row + [""] * (width - len(row)) for row in rows]
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(rows)
    return text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))


def test_a_messy_file_gives_the_clean_table_or_asks_for_the_decimal_mark(tmp_path):
    path, asked = tmp_path / "messy.csv", []
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        expected = random_table(rng)
        path.write_bytes(save_messily(expected, rng))
        try:
            table = pf.read_table(path)
        except TableError as error:
            asked.append(f"{seed}: {error}")
            continue
        assert {name: table[name].tolist() for name in table} == expected, seed
    assert [message for message in asked if "Say which with --decimal" not in message] == []
    assert len(asked) < ROUNDS / 4


def test_noise_is_read_or_refused_but_never_trips_the_reader(tmp_path):
    pieces = [
        *'\n\n\n,,,;\t "#%.-0123456789',
        "a",
        "Total",
        "NA",
        "€",
        "\0",
        "\r",
        "1.234",
        "²",
        "٣",
    ]
    path, tripped = tmp_path / "noise.csv", []
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        path.write_bytes("".join(rng.choices(pieces, k=rng.choice([2, 8, 30, 100]))).encode())
        try:
            table = pf.read_table(path)
        except TableError as error:
            tripped += [(seed, error.__cause__)] if error.__cause__ else []
            continue
        assert {len(column) for column in table.arrays} == {len(table)}, seed
        assert (np.diff(table.rows) > 0).all(), seed
    assert tripped == []
