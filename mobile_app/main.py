"""Where a phone starts the app."""

import sys
from pathlib import Path

from sonoedge_app.ui.window import configure


def main() -> None:
    configure(phone=True)
    from sonoedge_app.ui.app import Sonoedge

    if sys.platform == "ios":
        from sonoedge_app.platforms.ios import Ios

        folder = Path.home() / "Library" / "Application Support" / "records"
        Sonoedge(folder, Ios(folder)).run()
    else:
        from sonoedge_app.platforms.android import Android

        android = Android()
        Sonoedge(android.folder, android).run()


if __name__ == "__main__":
    main()
