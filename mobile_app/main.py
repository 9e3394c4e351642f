"""Where a phone starts the app."""

import sys
from pathlib import Path

from sonoedge import use_verifier
from sonoedge_app.ui.window import configure


def main() -> None:
    configure(phone=True)
    from sonoedge_app.ui.app import Sonoedge

    if sys.platform == "ios":
        from sonoedge_app.platforms.ios import Ios

        folder = Path.home() / "Library" / "Application Support" / "records"
        ios = Ios(folder)
        use_verifier(ios.verify)
        Sonoedge(folder, ios).run()
    else:
        from sonoedge_app.platforms.android import Android
        from sonoedge_app.platforms.java_ed25519 import verify

        use_verifier(verify)
        android = Android()
        Sonoedge(android.folder, android).run()


if __name__ == "__main__":
    main()
