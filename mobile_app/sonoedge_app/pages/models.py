"""The models on this device, and their cards."""

import re
from itertools import groupby
from pathlib import Path

from sonoedge import Error
from sonoedge_app.pages.blocks import Block, Button, Card, Fact, Group, Item, Notice, Page, Text, present
from sonoedge_app.pages.context import Ask, Context, back_button, do, register
from sonoedge_app.pages.trouble import explain
from sonoedge_app.storage.models import Fetch, Origin, copy_of
from sonoedge_app.text.language import _, words_of

TABLE_RULE = re.compile(r"[|\s:-]+")
LONGEST_CARD, LONGEST_LINE = 400, 1500  # lines and characters: more would not fit a phone's textures


@register
def models(context: Context) -> Page:
    store, checking = context.clinic.models, _("Checking the model…")

    def line(sha256: str) -> Item:
        manifest, in_use = context.history.manifest(sha256), _("In use") * (sha256 == store.in_use)
        version = _("Version {version}").format(version=manifest.version)
        # A changed copy can have the same title and version.
        imported = _("Imported, {sum}").format(sum=sha256[:8])
        detail = " · ".join([version, _("Came with the app") if sha256 == store.embedded else imported])
        return Item(words_of(manifest).title, do(open_card, sha256, busy=checking), "layers", in_use, detail)

    actions: list[Block] = [Button(_("Import a .sono file"), do(choose_model), icon="add")]
    drop = do(drop_model, busy=checking)
    return Page(_("Models"), [*map(line, store.installed())], actions, back=back_button(), drop=drop)


@register
def choose_model(context: Context) -> None:
    context.request = Ask("model", context.clinic.models.arriving, do(add_model, busy=_("Checking the model…")))


@register
def drop_model(context: Context, path: str) -> None:
    add_model(context, copy_of(Path(path)))


@register
def add_model(context: Context, fetch: Fetch | None) -> None:
    if fetch:
        open_card(context, context.clinic.models.add(fetch))


@register
def open_card(context: Context, sha256: str) -> None:
    """A failure may pass, and this may be the clinic's only copy. Removing it is for the clinician to choose."""
    try:
        markdown, origin = context.clinic.models.card(sha256)
        context.form["card"] = _origin_notice(origin), _sections(markdown)
    except (Error, OSError, MemoryError) as error:
        lines = [_("The model's file is kept."), explain(error, context.folder)[-1]]
        context.form["card"] = Notice("doubt", lines, _("The card could not be opened")), None
    context.go("card", sha256)


@register
def card(context: Context, sha256: str) -> Page:
    store, (notice, sections) = context.clinic.models, context.form["card"]
    is_sound = sections is not None
    about = _(
        "This card is for whoever chooses the model. Sensitivity is the share of ill patients that it catches. "
        "AUC says how well it tells ill from well: 0.5 is guessing, and 1 is perfect."
    )
    fingerprint = Text(_("The model file's fingerprint (SHA-256): {sum}").format(sum=sha256), "small")
    use = Button(_("Use this model"), do(use_model, sha256, busy=_("Checking the model…")), icon="check")
    is_spare = sha256 not in (store.in_use, store.embedded)
    return Page(
        _("Model card"),
        present(notice, is_sound and Text(about), *(sections or ()), fingerprint),
        present(is_sound and sha256 != store.in_use and use),
        back=back_button(),
        tools=[Button(_("Remove"), do(ask_to_remove_model, sha256), icon="delete")] * is_spare,
    )


@register
def use_model(context: Context, sha256: str) -> None:
    context.clinic.models.use(sha256)
    context.go("home")


@register
def ask_to_remove_model(context: Context, sha256: str) -> None:
    stay = _("Its visits stay in the history.")
    context.confirm(_("Remove this model?"), stay, _("Remove"), do(remove_model, sha256))


@register
def remove_model(context: Context, sha256: str) -> None:
    context.clinic.models.remove(sha256)
    context.back()


def _origin_notice(origin: Origin) -> Notice:
    """A key is shown by its fingerprint alone, since a name in the file could be anyone's."""
    key = [_("The key's fingerprint:"), origin.signer]
    anyone = _("Anyone could have made or changed it. Use it only if you trust where the file came from.")
    compare = _("Anyone can make a key. Use this model only if its maker has given you this same fingerprint.")
    return {
        "embedded": Notice("neutral", [_("This model came with the app.")]),
        "trusted": Notice("neutral", key, _("Signed with a key that this app trusts")),
        "signed": Notice("doubt", [*key, compare], _("Signed with a key that this app does not know")),
        "unchecked": Notice("doubt", [anyone], _("This device cannot check the model's signature")),
        "unsigned": Notice("doubt", [anyone], _("Nobody signed this model")),
    }[origin.kind]


def _sections(markdown: str) -> list[Block]:
    """The little Markdown that export writes: headings, lists and tables."""
    lines = [line[:LONGEST_LINE] for line in markdown.splitlines()[:LONGEST_CARD] if line.strip()]
    sections: list[list[Block]] = [[]]
    for is_table, run in groupby(lines, lambda line: line.startswith("|")):
        if is_table:
            rows = [line.strip("|").split("|") for line in run if not TABLE_RULE.fullmatch(line)]
            sections[-1] += _table([[cell.strip() for cell in row] for row in rows])
            continue
        for line in run:
            marks, _space, words = line.partition(" ")
            if marks == "##":
                sections.append([])
            if set(marks) == {"#"}:
                sections[-1].append(Text(words, "heading", "neutral"))
            else:
                sections[-1].append(Text(words, "bullet") if marks == "-" else Text(line))
    return [Card(section) for section in sections if section]


def _table(rows: list[list[str]]) -> list[Block]:
    """A phone has no room for many columns, so each row becomes a short list."""
    header, *body = rows or [[]]
    if len(header) == 2:
        return [Fact(row[0], row[-1]) for row in body]
    return [Group([Text(row[0], "strong"), *map(Fact, header[1:], row[1:])]) for row in body]
