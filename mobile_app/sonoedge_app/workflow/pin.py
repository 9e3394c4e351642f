"""An optional PIN. It keeps out whoever borrows the phone; it encrypts nothing."""

import hmac
import math
import secrets

from sonoedge import InputError
from sonoedge_app import records
from sonoedge_app.storage.backup import Cipher
from sonoedge_app.storage.history import History
from sonoedge_app.text.language import _

SHORTEST, LONGEST, ROUNDS = 4, 12, 50_000
FREE_TRIES, FIRST_WAIT, LONGEST_WAIT = 5, 30, 3600  # the wait, in seconds, doubles with each further try


def set_pin(history: History, cipher: Cipher, pin: str) -> None:
    if not (pin.isascii() and pin.isdigit() and SHORTEST <= len(pin) <= LONGEST):
        raise InputError(_("A PIN has {least} to {most} digits.").format(least=SHORTEST, most=LONGEST))
    salt = secrets.token_bytes(16)
    history.set("pin", f"{salt.hex()} {cipher.stretch(pin.encode(), salt, ROUNDS).hex()}")


def check_pin(history: History, cipher: Cipher, pin: str) -> None:
    """A try is counted before it is checked, so that killing the app does not give it back."""
    seconds = records.clock().timestamp()
    tries, last = map(float, (history.setting("pin_failures") or "0 0").split())
    wait = min(FIRST_WAIT * 2 ** min(tries - FREE_TRIES, 10), LONGEST_WAIT) - abs(seconds - last)
    if tries >= FREE_TRIES and wait > 0:
        raise InputError(_("Too many wrong tries. Wait {count} seconds.").format(count=math.ceil(wait)))
    history.set("pin_failures", f"{tries + 1} {seconds}")
    salt, wanted = map(bytes.fromhex, history.setting("pin").split())
    if not hmac.compare_digest(cipher.stretch(pin.encode() or b" ", salt, ROUNDS), wanted):
        raise InputError(_("That PIN is wrong."))
    history.set("pin_failures", "")
