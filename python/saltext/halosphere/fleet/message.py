"""An answer as events. Any minion can put any event on the bus, so each is signed with the syndic's own key.

The signature covers the question, which holds a nonce, so an old answer cannot be sent again.
"""

import base64
import hashlib
import json
import zlib
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding

FUNCTION = "halosphere.answer"
# Well under the default `max_event_size`, past which a master trims an event.
PIECE = 128 << 10
MAX_ANSWER = 1 << 30


def _signed_text(question: str, syndic: str, number: int, count: int, piece: str) -> bytes:
    asked = hashlib.sha256(question.encode()).hexdigest()
    return json.dumps(["An answer of Halosphere's", asked, syndic, number, count, piece]).encode()


class Signer:
    def __init__(self, syndic: str, private_pem: bytes) -> None:
        self._syndic = syndic
        self._key = serialization.load_pem_private_key(private_pem, password=None)

    def receipt(self, question: str) -> dict[str, Any]:
        """Says that an answer will follow."""
        return self._event(question, 0, 0, "")

    def events(self, question: str, answer: object) -> list[dict[str, Any]]:
        text = base64.b64encode(zlib.compress(json.dumps(answer).encode())).decode()
        pieces = [text[start : start + PIECE] for start in range(0, len(text), PIECE)]
        return [self._event(question, number, len(pieces), piece) for number, piece in enumerate(pieces)]

    def _event(self, question: str, number: int, count: int, piece: str) -> dict[str, Any]:
        text = _signed_text(question, self._syndic, number, count, piece)
        signature = self._key.sign(text, padding.PKCS1v15(), hashes.SHA256())
        # With `minions`, a syndic passes a job's event up in either `syndic_mode`, and to all its masters.
        return {"minions": [], "number": number, "count": count, "piece": piece, "signature": signature.hex()}


class Collector:
    """Puts one syndic's answer together, and ignores whatever its key did not sign."""

    def __init__(self, question: str, syndic: str, public_pem: str) -> None:
        self._question, self._syndic, self._public_pem = question, syndic, public_pem
        self._pieces: dict[int, str] = {}
        self.has_begun = False
        self.answer: dict[str, Any] | None = None

    def take(self, event: dict[str, Any]) -> None:
        try:
            number, count, piece = event["number"], event["count"], event["piece"]
            text = _signed_text(self._question, self._syndic, number, count, piece)
            key = serialization.load_pem_public_key(self._public_pem.encode())
            key.verify(bytes.fromhex(event["signature"]), text, padding.PKCS1v15(), hashes.SHA256())
            self.has_begun = True
            if count:
                self._pieces[number] = piece
            if count and len(self._pieces) == count:
                packed = base64.b64decode("".join(self._pieces[number] for number in range(count)))
                answer = json.loads(zlib.decompressobj().decompress(packed, MAX_ANSWER))
                self.answer = answer if isinstance(answer, dict) else None
        except (InvalidSignature, KeyError, TypeError, ValueError, zlib.error):
            return
