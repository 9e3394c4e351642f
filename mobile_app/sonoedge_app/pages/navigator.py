"""All that a shell needs: the page to draw, its pictures, and a way to pass on what the clinician does.

navigator = Navigator(folder, host)
navigator.act(navigator.starting)
page = navigator.page()
request = navigator.act(page.actions[0].action)    # None, or something for the host to ask for or share
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import Image

from sonoedge_app.pages import (  # noqa: F401  # each registers its screens
    backup,
    guide,
    home,
    lock,
    models,
    papers,
    patient,
    pictures,
    questions,
    result,
    scan,
    settings,
    start,
    steps,
)
from sonoedge_app.pages.blocks import Call, Page
from sonoedge_app.pages.context import REGISTRY, Ask, Context, Host, Share, do
from sonoedge_app.text import language
from sonoedge_app.text.language import _

LOCK_AFTER = 120  # seconds away from the app


class Navigator:
    def __init__(self, folder: Path, host: Host) -> None:
        self.context = Context(folder, host)
        language.use(host.locale())
        self.starting = do(start.start, busy=_("Checking the model…"))

    @property
    def scratch(self) -> str | None:
        """A folder for temporary files, which each start empties."""
        return str(self.context.clinic.outbox) if hasattr(self.context, "clinic") else None

    def page(self) -> Page:
        """A screen that cannot be read gives way to the one before it, and a message."""
        context = self.context
        while True:
            if context.failure or context.locked:
                call = do(start.stopped if context.failure else lock.locked)
            else:
                call = context.stack[-1]
            try:
                page: Page = REGISTRY[call.name](context, *call.args)
            except Exception as error:
                if context.failure:
                    raise
                if len(context.stack) == 1 or context.locked:
                    context.failure = error
                else:
                    context.back()
                    context.report(error)
                continue
            dialog = None if context.locked or context.failure else context.dialog
            return replace(page, dialog=dialog, key=" ".join((language.current, call.name, *call.args, page.key)))

    def act(self, call: Call, *value: Any) -> Ask | Share | None:
        """Nothing is raised: a failure becomes the page's dialog."""
        context = self.context
        if not context.locked:
            context.dialog = None
        context.request = None
        try:
            REGISTRY[call.name](context, *call.args, *value)
        except Exception as error:
            context.report(error)
        return context.request

    def picture(self, source: Call) -> Image.Image | None:
        image: Image.Image | None = REGISTRY[source.name](self.context, *source.args)
        return image

    def was_away(self, seconds: float) -> None:
        if seconds > LOCK_AFTER and hasattr(self.context, "clinic") and not self.context.failure:
            lock.lock(self.context)
