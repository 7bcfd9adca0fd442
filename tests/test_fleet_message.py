"""A lower master's answer, cut into signed events and put together again."""

import random

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from saltext.halosphere.fleet.message import Collector, Signer

PEM = serialization.Encoding.PEM
KEY = rsa.generate_private_key(public_exponent=65537, key_size=2048)
PRIVATE = KEY.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
PUBLIC = KEY.public_key().public_bytes(PEM, serialization.PublicFormat.SubjectPublicKeyInfo).decode()
ANSWER = {"answer": random.Random(1).randbytes(300_000).hex()}


def collect(events):
    collector = Collector("question", "east", PUBLIC)
    for event in events:
        collector.take(event)
    return collector.answer


def test_a_long_answer_is_whole_only_once_every_piece_has_come_in_any_order():
    signer = Signer("east", PRIVATE)
    first, *rest = signer.events("question", ANSWER)
    assert len(rest) > 1
    assert collect([signer.receipt("question"), *rest, *rest]) is None
    assert collect([*rest, signer.receipt("question"), first]) == ANSWER


def test_an_altered_piece_or_one_for_another_question_or_syndic_is_ignored():
    first, *rest = Signer("east", PRIVATE).events("question", ANSWER)
    wrong = [
        Signer("east", PRIVATE).events("another", ANSWER)[0],
        Signer("west", PRIVATE).events("question", ANSWER)[0],
        *(first | {key: value} for key in first.keys() - {"minions"} for value in (1, "ab", None, [b""])),
        {},
    ]
    assert collect([*wrong, *rest]) is None
    assert collect([first, *wrong, *rest]) == ANSWER
