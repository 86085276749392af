"""Run AI coding CLIs as your members, and reach their files, through usher."""

from . import budgets, keys, members, projects, runs
from ._connect import connect
from ._detached import Attachment, attach, detach
from ._events import Attached, Event, Exited, Failed, Provisioned, Started, UsherError
from ._files import Files
from ._files_protocol import Change, Entry
from ._options import Options
from ._run import Output, Run, output, run
from ._traffic import Traffic, traffic
from ._usage import Usage, usage

__all__ = [
    "Attached",
    "Attachment",
    "Change",
    "Entry",
    "Event",
    "Exited",
    "Failed",
    "Files",
    "Options",
    "Output",
    "Provisioned",
    "Run",
    "Started",
    "Traffic",
    "Usage",
    "UsherError",
    "attach",
    "budgets",
    "connect",
    "keys",
    "detach",
    "members",
    "output",
    "projects",
    "run",
    "runs",
    "traffic",
    "usage",
]
