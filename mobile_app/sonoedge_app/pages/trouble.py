"""An error, in the words that the clinician is shown."""

import logging
import re
import textwrap
from pathlib import Path

from sonoedge import BackendError, BundleError, Error
from sonoedge_app.storage.history import is_damage
from sonoedge_app.text.language import _, capital


def explain(error: BaseException, folder: Path) -> tuple[str, ...]:
    """A title, then its lines. `folder` is the app's own."""
    # The clinician never saw the name under which the app keeps its copy.
    cause = re.sub(rf"{re.escape(str(folder))}[^\s:,]*[^\s:,.]", "the file", str(error))
    cause = capital(cause) or type(error).__name__
    if is_damage(error):
        way_on = _("Recover keeps the damaged file, and copies all that can still be read into a new history.")
        # SQLite's message may quote a whole visit.
        return _("The history is damaged"), _("Nothing has been deleted."), way_on, textwrap.shorten(cause, 100)
    if isinstance(error, BackendError) and "pip install" in cause:  # which is no advice for a clinician
        return _("That could not be done"), unreadable()
    if isinstance(error, BundleError | BackendError):
        return _("That model cannot be used"), _("Get a fresh copy that was exported for this device."), cause
    if isinstance(error, Error):
        return _("That could not be done"), cause
    logging.getLogger(__name__).error("An action failed", exc_info=error)
    return _("Something went wrong"), _("Your saved visits are unchanged."), cause


def unreadable() -> str:
    return _("This device cannot read that kind of file. Photograph the scanner's screen, or use a JPEG or PNG.")
