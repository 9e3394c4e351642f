"""The scan with its box. After a refusal the box stays, with the remedy that fits the reason."""

from typing import Any

from PIL import Image

from sonoedge_app.pages import steps
from sonoedge_app.pages.blocks import Block, Button, Notice, Page, Picture, Row, Stage, Text, present
from sonoedge_app.pages.context import Context, back_button, do, drawing, go, register
from sonoedge_app.reports.wording import patient_title
from sonoedge_app.text.language import _, name_of, reason, words_of
from sonoedge_app.workflow.visit import MOST_FAILURES

# Any other reason lies in the photo itself, and needs a new one.
BOX_REASONS = ("box_too_tight", "box_too_loose", "whole_screen", "wrong_input", "blank", "no_organ", "no_colour")


@register
def scan(context: Context) -> Page:
    visit, capture, pending = context.visit, context.visit.capture, context.visit.pending
    assert capture is not None
    organ, reasons = name_of(pending.view, words_of(visit.manifest)), visit.refusal or capture.reasons
    by_box = visit.manifest.views[pending.view].region == "box"
    has_box = capture.image is not None and (by_box or bool(pending.box) or pending.failed)
    rotating, retaking = do(rotate, busy=_("Finding the scan…")), do(steps.add_picture, "photo", pending.view)
    judge = Button(
        _("Get the result") if visit.is_simple else _("Continue"),
        do(keep, busy=_("Reading the scan…")),
        enabled=not (reasons or (by_box and pending.box is None)),
    )
    if not reasons:
        task = _("Drag a box around the whole {organ}, with a little room on each side.").format(organ=organ)
        task = _("Check the proposed box.") if pending.box and pending.box == capture.proposal else task
        clip = (
            _("Only this frame of the clip is judged.")
            if capture.first_frame_only
            else _("The clip's best frames are judged.")
        )
        hint = _("Pinch to zoom. If a name shows, cut it off with Corners.")
        body = present(by_box and Text(task, "strong"), Text(f"{hint} {clip * capture.is_clip}".strip(), "small"))
    else:
        body = [Notice("doubt", [reason(code) for code in reasons])]
        if "turned" in reasons:
            judge = Button(_("Rotate"), rotating, icon="rotate_right")
        elif reasons == ["no_scan"] and not pending.box:
            judge = Button(_("Adjust corners"), do(open_corners), icon="crop_free")
        elif set(reasons) <= set(BOX_REASONS):
            judge = Button(_("Move the box to go on"), judge.action, enabled=False)
        else:
            judge = Button(_("Retake"), retaking, icon="photo_camera")
            body += present(not capture.reasons and Text(_("If the box is wrong, move it instead."), "small"))
    actions: list[Block] = [judge]
    if reasons and visit.draft.failures >= MOST_FAILURES:
        body.append(Text(_("Do not lose time on more photos. The app can advise without one."), "strong"))
        actions = [Row([Button(_("Go on without it"), do(give_up, busy=_("Saving…")), "secondary"), judge])]
    tools = [
        Button(_("Rotate"), rotating, icon="rotate_right", enabled=capture.image is not None),
        Button(_("Corners"), do(open_corners), icon="crop_free"),
        Button(_("Retake"), retaking, icon="photo_camera"),
        Button(_("Guide"), go("guide"), icon="menu_book"),
    ]
    source = do(scan_area, pending.file, str(pending.turns), str(pending.corners))  # so that a new one is drawn anew
    example = Row([Picture(do(drawing, "well-placed-box"), shape=0.42), Text(_("A good box"), "small")])
    extent = (capture.image or capture.scan.picture.image).size
    return Page(
        _("Mark the {organ}").format(organ=organ) if by_box else _("Check the scan"),
        body,
        present(*actions, steps.cannot_find(context, pending.view)),
        patient_title(visit.draft.patient),
        back_button(do(ask_to_drop)),
        aside=present(by_box and not reasons and example),
        stage=Stage(source, "box" if has_box else "plain", extent, pending.box, do(move_box), tools),
        drop=steps.dropping(pending.view),
        key="scan",
    )


@register
def move_box(context: Context, box: list[float]) -> None:
    visit = context.visit
    visit.pending.box, visit.refusal = [float(edge) for edge in box], []
    visit.save()


@register
def rotate(context: Context) -> None:
    context.visit.rotate()


@register
def keep(context: Context) -> None:
    visit = context.visit
    if visit.keep() and visit.is_simple and visit.draft.step == "pictures":
        steps.conclude(context)


@register
def give_up(context: Context) -> None:
    context.visit.drop_original()
    steps.conclude(context)


@register
def ask_to_drop(context: Context) -> None:
    context.confirm(_("Discard this photo?"), _("It has not been judged or saved."), _("Discard"), do(drop_photo))


@register
def drop_photo(context: Context) -> None:
    context.visit.drop_original()


@register
def open_corners(context: Context) -> None:
    assert context.visit.capture is not None
    context.form["corners"] = [[float(x), float(y)] for x, y in context.visit.capture.corners]
    context.go("corners")


@register
def corners(context: Context) -> Page:
    capture = context.visit.capture
    assert capture is not None
    of_export = _("Drag each dot to a corner of the scan. Leave out any name.")
    hint = of_export if capture.scan.source == "export" else _("Drag each dot to a corner of the lit screen.")
    stage = Stage(do(original), "corners", capture.scan.picture.size, context.form["corners"], do(move_corners))
    done = Button(_("Use these corners"), do(use_corners, busy=_("Finding the scan…")), icon="check")
    return Page(_("Adjust corners"), [Text(hint, "strong")], [done], back=back_button(), stage=stage)


@register
def move_corners(context: Context, points: Any) -> None:
    context.form["corners"] = points


@register
def use_corners(context: Context) -> None:
    context.visit.adjust(context.form["corners"])
    context.back()


@register
def scan_area(context: Context, *_version: str) -> Image.Image:
    assert context.visit.capture is not None
    return context.visit.capture.image or original(context)


@register
def original(context: Context) -> Image.Image:
    assert context.visit.capture is not None
    return context.visit.capture.scan.picture.image
