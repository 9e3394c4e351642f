"""Many exams at once: list the patients of a cases.csv or a folder, and judge them on all cores."""

from sonoedge.batch.job import Answer, Job
from sonoedge.batch.pool import predict_all
from sonoedge.cases.folder import folder_patients
from sonoedge.cases.table import table_patients

__all__ = ["Answer", "Job", "folder_patients", "predict_all", "table_patients"]
