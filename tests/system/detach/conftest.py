import shutil

import pytest

import world
from detached import FOLDER


@pytest.fixture(autouse=True)
def no_holder_left(clean_slate):
    yield
    world.kill_processes("chat")
    shutil.rmtree(FOLDER, ignore_errors=True)
