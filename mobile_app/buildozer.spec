# The Android build. `make apk` gathers the sources and then runs Buildozer.

[app]
title = sonoedge
package.name = app
package.domain = org.sonoedge
version.regex = __version__ = "(.*)"
version.filename = %(source.dir)s/sonoedge/version.py

source.dir = build/app
source.include_exts = py,png,jpg,ttf,txt,mo,sono,tflite,bin,json

# Pillow reads WebP only with libwebp. Everything after `android` is what Kivy's recipe needs.
# ReportLab comes with the sources, since python-for-android's recipe for it is of an old release.
requirements = python3,kivy,numpy,pillow,libwebp,openssl,sqlite3,pyjnius,android,certifi,chardet,charset-normalizer,filetype,idna,requests,urllib3

orientation = portrait,landscape,portrait-reverse,landscape-reverse
android.manifest.orientation = fullUser
fullscreen = 0
icon.filename = icons/icon.png
icon.adaptive_foreground.filename = icons/foreground.png
icon.adaptive_background.filename = icons/background.png
presplash.filename = icons/splash.png
android.presplash_color = #0b5a75

# No permission is declared. With CAMERA declared, the system's camera would refuse the app until it was granted.
android.allow_backup = False
android.release_artifact = apk
android.api = 36
android.minapi = 24
android.ndk_api = 24
android.ndk = 28c
android.archs = arm64-v8a,armeabi-v7a
android.enable_androidx = True
android.gradle_dependencies = com.google.ai.edge.litert:litert:1.4.1,androidx.core:core:1.13.1,org.bouncycastle:bcprov-jdk15to18:1.81
android.res_xml = android/shared_paths.xml,android/no_transfer.xml

# Release 2026.5.9 cannot install Kivy's dependencies. The cure is on this branch.
p4a.branch = develop
p4a.commit = e772ad93f20a61c0bbe1cf8955e073cfb41062e1
p4a.hook = android/hook.py

[buildozer]
log_level = 2
