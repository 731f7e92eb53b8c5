import subprocess
import sys

SCRIPT = """
import faulthandler, signal
from marine_seg_ros.inference.model_file import load_model
from marine_seg_ros.inference.openvino_backend import OpenVinoBackend

faulthandler.enable()
signal.signal(signal.SIGUSR1, lambda *_: print("handled"))
backends = [OpenVinoBackend(load_model("multnet-rt"), "int8", 1) for _ in range(2)]
while backends:
    del backends[0]
signal.raise_signal(signal.SIGUSR1)
"""


def test_signal_is_handled_after_backends_are_freed_in_creation_order():
    process = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert (process.returncode, process.stdout) == (0, "handled\n")
