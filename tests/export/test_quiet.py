import io
import logging
from contextlib import redirect_stderr, redirect_stdout

from sonoedge_export.console.quiet import quiet


def test_a_notebooks_streams_are_silenced_and_then_work_again():
    notebook, logger = io.StringIO(), logging.Logger("converter")
    with redirect_stdout(notebook), redirect_stderr(notebook):
        logger.addHandler(logging.StreamHandler())
        with quiet():
            logger.addHandler(logging.StreamHandler())  # as a library does on its first import
            with quiet():
                print("chatter")
            logger.warning("chatter")
        logger.warning("logged")
        print("printed")
    assert notebook.getvalue().split() == ["logged", "logged", "printed"]
