"""Do a job on copies of an app's folder, with a real SIGKILL before its first commit, then its second, and so on.

An upgrade and a restore are killed before every few statements too.
"""

import itertools
import json
import os
import shutil
import signal
import sqlite3
import sys
from pathlib import Path

import numpy as np

from sonoedge_app.records import Patient
from sonoedge_app.storage import backup
from sonoedge_app.storage.history import History
from sonoedge_app.storage.models import ModelStore, copy_of
from sonoedge_app.workflow.clinic import Clinic

JOB, FOLDER, *GIVEN = sys.argv[1:]


def doom(fatal, every=0):
    statements, moments = itertools.count(1), itertools.count()

    def trace(statement):
        if (statement == "COMMIT" or (every and next(statements) % every == 0)) and next(moments) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    return trace


def examine(folder, fatal):
    clinic = Clinic(folder, lambda path: path)
    clinic.start()
    clinic.history.db.set_trace_callback(doom(fatal))
    visit = clinic.begin(Patient(name="Baby"))
    visit.expect("gallbladder")
    visit.receive(copy_of(Path(GIVEN[0])))
    visit.pending.box = np.multiply((0.17, 0.24, 0.63, 0.5), visit.capture.image.size * 2).tolist()
    visit.save()
    visit.keep()
    visit.conclude()


def upgrade(folder, fatal, connect=sqlite3.connect):
    def doomed(*given, **options):
        db = connect(*given, **options)
        db.set_trace_callback(doom(fatal, 3))
        return db

    sqlite3.connect = doomed
    History(folder / "history.sqlite")


def restore(folder, fatal):
    from sonoedge_app.platforms.desktop import Desktop

    history = History(folder / "history.sqlite")
    history.db.set_trace_callback(doom(fatal, 6))
    backup.restore(Path(GIVEN[0]), ModelStore(folder / "models", history), Desktop(), GIVEN[1], folder / "outbox")


for number in itertools.count():
    copy = shutil.copytree(FOLDER, f"{FOLDER}-{number}")
    if not (child := os.fork()):
        globals()[JOB](Path(copy), number)
        os._exit(0)
    if not (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])):
        break
    assert status == -signal.SIGKILL
    print(json.dumps(copy), flush=True)
