"""The tokenizer, beside a plain statement of its rules."""

import itertools
import random
import unicodedata

from stream_perceptron import Perceptron

UNSPACED = [(0x0E00, 0x0EFF), (0x3040, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x3FFFF)]
PIECES = [*"aZ_07 \n\0\x7f$.@[`{£’…üÜßİΣς\u0301\u0338="]
PIECES += [*"免费ก\u3099か🎉\ufe0f\u00a0\u1100\u1161가\u11a8\u212b"]
PIECES += ["word", "12345678901", "9" * 25, "x" * 30, " " * 70]


def kind_of(character):
    group = unicodedata.category(character)[0]
    if any(first <= ord(character) <= last for first, last in UNSPACED):
        return "unspaced"
    if group in "ZC" or "\ufe00" <= character <= "\ufe0f":
        return "space"
    return "letter" if character.isalnum() or character == "_" or group == "M" else "symbol"


def plain_tokens(text):
    for kind, characters in itertools.groupby(unicodedata.normalize("NFC", text.lower()), kind_of):
        run = "".join(characters)
        if kind == "letter":
            yield run
            if run.isascii() and run.isdigit():
                yield f"<{min(len(run), 20)} digits>"
        elif kind != "space":
            for at, character in enumerate(run):
                yield character
                if kind == "unspaced" and at:
                    yield run[at - 1 : at + 1]


def check(model, text):
    expected = [f"t:{token}" for token in dict.fromkeys(plain_tokens(text))]
    if all(len(name.encode()) <= 128 for name in expected):  # longer ones are cut
        assert [name for name, _, _ in model._terms({"t": text})] == expected, text
        model.learn_one({"t": text}, len(text) % 2)


def test_tokens_come_in_order_wherever_they_lie_in_a_text():
    rng, model = random.Random(0), Perceptron(text="t", fit_bias=False)
    for _ in range(1500):
        pieces = rng.sample(PIECES, rng.randint(1, 8))
        check(model, "".join(rng.choices(pieces, k=rng.choice([1, 5, 64, 300]))))
    for size in range(520):
        check(model, "-" * size + "ab免费 7")


def test_every_character_is_folded_also_with_the_one_before_it():
    model = Perceptron(text="t", fit_bias=False)
    characters = map(chr, [*range(0xD800), *range(0xE000, 0x30000)])
    cased = [c for c in characters if c.lower() != c or unicodedata.normalize("NFD", c) != c]
    for character in cased:
        apart = unicodedata.normalize("NFD", character)
        last_apart = unicodedata.normalize("NFC", apart[:-1]) + apart[-1]
        for text in {character, apart, last_apart}:
            check(model, text)
