name: Phone builds

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    working-directory: mobile_app

jobs:
  android:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.14"
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: "17"
      - name: Install Buildozer
        run: |
          sudo apt-get update
          sudo apt-get install -y autoconf automake autopoint cmake gettext libffi-dev libltdl-dev libssl-dev libtool
          pip install git+https://github.com/kivy/buildozer@a153097b3c534bea8a17da2abf1369d67c8cbfcb
          pip install legacy-cgi setuptools cython==0.29.34
      - name: Build the APK, signed with the owner's key
        run: |
          test -n "$KEYSTORE" || { echo "The ANDROID_KEYSTORE secret is not set: see docs/phones.md."; exit 1; }
          trap 'rm -f "$P4A_RELEASE_KEYSTORE"' EXIT
          printf %s "$KEYSTORE" | base64 --decode > "$P4A_RELEASE_KEYSTORE"
          make apk
        env:
          KEYSTORE: ${{ secrets.ANDROID_KEYSTORE }}
          P4A_RELEASE_KEYSTORE: ${{ runner.temp }}/release.keystore
          P4A_RELEASE_KEYSTORE_PASSWD: ${{ secrets.ANDROID_KEYSTORE_PASSWORD }}
          P4A_RELEASE_KEYALIAS: sonoedge
          P4A_RELEASE_KEYALIAS_PASSWD: ${{ secrets.ANDROID_KEYSTORE_PASSWORD }}
          APP_ANDROID_ACCEPT_SDK_LICENSE: "1"
      - name: Check that it is signed, is not debuggable, and asks for no system permission
        run: |
          aapt2=$(find ~/.buildozer/android/platform/android-sdk/build-tools -name aapt2 | sort | tail -1)
          "$(dirname "$aapt2")/apksigner" verify bin/*.apk
          "$aapt2" dump badging bin/*.apk > badging.txt
          if grep -q application-debuggable badging.txt; then exit 1; fi
          "$aapt2" dump permissions bin/*.apk | tee permissions.txt
          if grep -q "android\.permission\." permissions.txt; then exit 1; fi
      - uses: actions/upload-artifact@v4
        with:
          name: sonoedge-apk
          path: mobile_app/bin/*.apk

  ios:
    runs-on: macos-15
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install kivy-ios
        run: |
          brew install autoconf automake libtool pkg-config
          pip install kivy-ios==2025.5.17
      - name: Make the Xcode project
        run: make ios
      - name: Compile it, unsigned
        run: >-
          xcodebuild -project build/sonoedge-ios/sonoedge.xcodeproj -sdk iphoneos -configuration Release
          CODE_SIGNING_ALLOWED=NO build
      - uses: actions/upload-artifact@v4
        with:
          name: sonoedge-ios-unsigned
          path: mobile_app/build/sonoedge-ios/build/Release-iphoneos
