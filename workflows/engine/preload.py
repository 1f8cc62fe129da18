"""What nearly every local worker needs. The process that they fork from imports this."""

import gc

gc.disable()

import numpy as np  # noqa: E402
import sklearn.linear_model  # noqa: E402, F401

import deadzone.workflows.engine.dispatch  # noqa: E402, F401
from deadzone.tasks.validation.bitsets import scramble  # noqa: E402

scramble(np.uint64(0))  # numba sets itself up on the first call of any kernel
gc.freeze()
gc.enable()
