"""Add sonoedge's classes and settings to the Xcode project that kivy-ios made: prepare.py FOLDER."""

import plistlib
import sys
from pathlib import Path

from pbxproj import XcodeProject

HERE = Path(__file__).resolve().parent
SOURCES = (HERE / "SonoDevice.m", HERE.parents[1] / "sdk/sonoedge/backends/SonoCoreML.m")
CIPHER = HERE / "SonoCipher.swift"  # CryptoKit has no Objective-C interface
FRAMEWORKS = ("AVFoundation", "CoreMedia", "CoreML", "ImageIO", "UniformTypeIdentifiers")
OLDEST_IOS = "17.0"  # the first whose Core ML has INT8 activations
SETTINGS = {
    "CFBundleLocalizations": ["en", "es", "fr", "zh-Hans"],
    "NSCameraUsageDescription": "To photograph the ultrasound scanner's screen. The photo stays on this device.",
}


def prepare(folder: Path) -> None:
    project = XcodeProject.load(folder / "sonoedge.xcodeproj" / "project.pbxproj")
    for source in SOURCES:
        for built in project.add_file(str(source), tree="<absolute>", force=False):
            built.add_compiler_flags("-fobjc-arc")  # the rest of the project counts references by hand
    project.add_file(str(CIPHER), tree="<absolute>", force=False)
    project.set_flags("SWIFT_VERSION", "5.0")
    for name in FRAMEWORKS:
        project.add_other_ldflags([f"-Wl,-framework,{name}"])
    project.set_flags("IPHONEOS_DEPLOYMENT_TARGET", OLDEST_IOS)
    project.save()
    info = folder / "sonoedge-Info.plist"
    info.write_bytes(plistlib.dumps(plistlib.loads(info.read_bytes()) | SETTINGS))


if __name__ == "__main__":
    prepare(Path(sys.argv[1]))
