"""Android, through intents, so that the app needs no permission at all.

Import this on the main thread: other threads cannot load an app's Java classes.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jnius import JavaException, PythonJavaClass, autoclass, cast, java_method
from PIL import Image

import sonoedge.backends.tflite_android  # noqa: F401  # for its Java classes
from android import activity as listeners
from sonoedge import Clip, InputError, file_kind, frame_times
from sonoedge_app.pages.context import Wanted
from sonoedge_app.pages.trouble import unreadable
from sonoedge_app.platforms import DECODED_SIDE, Platform, Reply
from sonoedge_app.platforms.java_cipher import JavaCipher
from sonoedge_app.storage.models import copy_whole
from sonoedge_app.text.language import _

Activity = autoclass("android.app.Activity")
BitmapConfig = autoclass("android.graphics.Bitmap$Config")
ByteBuffer = autoclass("java.nio.ByteBuffer")
ClipData = autoclass("android.content.ClipData")
File = autoclass("java.io.File")
FileProvider = autoclass("androidx.core.content.FileProvider")
Intent = autoclass("android.content.Intent")
Locale = autoclass("java.util.Locale")
MediaStore = autoclass("android.provider.MediaStore")
PythonActivity = autoclass("org.kivy.android.PythonActivity")
Retriever = autoclass("android.media.MediaMetadataRetriever")
API = autoclass("android.os.Build$VERSION").SDK_INT

AUTHORITY = "{package}.files"  # as android/hook.py declares it
REQUEST = 1
PHOTO_PICKER_API, EDGE_TO_EDGE_API, HEIC_API = 33, 35, 28


class Shrinker(PythonJavaClass):
    """A bitmap of 50 megapixels would take 200 MB of Java's heap."""

    __javainterfaces__ = ("android/graphics/ImageDecoder$OnHeaderDecodedListener",)

    @java_method(
        "(Landroid/graphics/ImageDecoder;Landroid/graphics/ImageDecoder$ImageInfo;Landroid/graphics/ImageDecoder$Source;)V"
    )  # type: ignore[untyped-decorator]
    def onHeaderDecoded(self, decoder: Any, header: Any, _source: Any) -> None:
        size = header.getSize()
        decoder.setTargetSampleSize(max(max(size.getWidth(), size.getHeight()) // DECODED_SIDE, 1))
        decoder.setAllocator(decoder.ALLOCATOR_SOFTWARE)


class Android(JavaCipher, Platform):
    def __init__(self) -> None:
        self.shrinker = Shrinker() if API >= HEIC_API else None
        self.activity = PythonActivity.mActivity
        # Kivy's `user_data_dir`. The app's own files lie beside this, and an update wipes them.
        self.folder = Path(self.activity.getFilesDir().getAbsolutePath(), "records")
        self.waiting: Wanted | None = None
        listeners.bind(on_activity_result=self._returned)

    def ask(self, wanted: Wanted, target: Path) -> None:
        if wanted == "photo":
            intent = self._granting(Intent(MediaStore.ACTION_IMAGE_CAPTURE), MediaStore.EXTRA_OUTPUT, target)
            intent.addFlags(Intent.FLAG_GRANT_WRITE_URI_PERMISSION)
        elif wanted == "scan" and API >= PHOTO_PICKER_API:
            intent = Intent(MediaStore.ACTION_PICK_IMAGES)  # with no type, it offers photos and videos
        else:
            intent = Intent(Intent.ACTION_OPEN_DOCUMENT)
            intent.addCategory(Intent.CATEGORY_OPENABLE)
            intent.setType("*/*")
        self.waiting = wanted
        try:
            self.activity.startActivityForResult(intent, REQUEST)
        except JavaException as error:
            raise InputError(_("This device has no app that can do that.")) from error

    def share(self, path: Path, media_type: str) -> None:
        intent = Intent(Intent.ACTION_SEND)
        if media_type == "text/plain":  # as words, which a messaging app takes
            intent.putExtra(Intent.EXTRA_TEXT, path.read_text("utf-8"))
        else:
            self._granting(intent, Intent.EXTRA_STREAM, path)
        intent.setType(media_type)
        self.activity.startActivity(Intent.createChooser(intent, None))

    def decode(self, path: Path) -> Path | Image.Image | Clip:
        """Whatever Android cannot decode of a file that is not cut, it may simply have no decoder for."""
        kind = file_kind(path)
        if kind == "dicom" or (kind == "heic" and self.shrinker is None):
            raise InputError(unreadable())
        if kind == "heic":
            decoder = autoclass("android.graphics.ImageDecoder")  # unlike BitmapFactory, it turns the photo upright
            try:
                return _image(decoder.decodeBitmap(decoder.createSource(File(str(path))), self.shrinker))
            except JavaException as error:
                raise InputError(unreadable()) from error
        return Clip(_frames(path)) if kind == "video" else path

    def locale(self) -> str:
        return str(Locale.getDefault().getLanguage())

    def insets(self) -> tuple[float, float, float, float]:
        window = self.activity.getWindow().getDecorView().getRootWindowInsets()
        if API < EDGE_TO_EDGE_API or window is None:
            return 0, 0, 0, 0
        kinds = autoclass("android.view.WindowInsets$Type")
        bars = window.getInsets(kinds.systemBars() | kinds.displayCutout())
        return bars.left, bars.top, bars.right, bars.bottom

    def _granting(self, intent: Any, extra: str, path: Path) -> Any:
        authority = AUTHORITY.format(package=self.activity.getPackageName())
        uri = FileProvider.getUriForFile(self.activity, authority, File(str(path)))
        intent.putExtra(extra, cast("android.os.Parcelable", uri))
        intent.setClipData(ClipData.newRawUri(None, uri))  # a grant covers this, and no extra
        intent.addFlags(Intent.FLAG_GRANT_READ_URI_PERMISSION)
        return intent

    def _returned(self, request: int, outcome: int, intent: Any) -> None:
        """This runs on Android's own thread."""
        if request != REQUEST or self.waiting is None:
            return
        wanted, self.waiting = self.waiting, None
        if outcome != Activity.RESULT_OK:
            self.reply = Reply(None)
        elif wanted == "photo":
            self.reply = Reply(lambda target: None)
        else:
            uri = intent.getData()
            self.reply = Reply(lambda target: self._copy(uri, target))

    def _copy(self, uri: Any, target: Path) -> None:
        """A picked file has no path that the app may open."""
        descriptor = self.activity.getContentResolver().openFileDescriptor(uri, "r").detachFd()
        copy_whole(os.fdopen(descriptor, "rb"), target)


def _frames(path: Path) -> Iterator[Image.Image]:
    retriever, found = Retriever(), False
    try:
        retriever.setDataSource(str(path))
        for moment in frame_times(int(retriever.extractMetadata(Retriever.METADATA_KEY_DURATION) or 0) / 1000):
            if bitmap := retriever.getFrameAtTime(round(moment * 10**6), Retriever.OPTION_CLOSEST):  # upright
                found = True
                yield _image(bitmap)
        if not found:
            raise InputError(unreadable())
    except JavaException as error:
        raise InputError(unreadable()) from error
    finally:
        retriever.release()


def _image(bitmap: Any) -> Image.Image:
    plain = bitmap.copy(BitmapConfig.ARGB_8888, False)  # whose bytes are in the order R, G, B, A
    pixels = ByteBuffer.allocate(plain.getByteCount())
    plain.copyPixelsToBuffer(pixels)
    size = plain.getWidth(), plain.getHeight()
    image = Image.frombytes("RGB", size, pixels.array().tostring(), "raw", "RGBX", plain.getRowBytes())
    for each in (bitmap, plain):
        each.recycle()
    return image
