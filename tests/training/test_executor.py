import os
import subprocess
import sys

FIT = """
import numpy as np
import keras_dbn as kd

model = kd.RBMModel(kd.BernoulliRBM(4))
model.compile(jit_compile=False)
print(len(model.fit(np.eye(8), validation_data=np.eye(8), epochs=2, verbose=0).history["val_loss"]))
"""


def test_a_fit_with_one_thread_does_not_hang():
    environment = os.environ | {"TF_NUM_INTEROP_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, "-c", FIT], env=environment, capture_output=True, text=True, timeout=300
    )
    assert done.stdout.split() == ["2"], done.stderr
