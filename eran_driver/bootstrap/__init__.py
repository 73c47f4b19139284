"""Bootstrap intervals from convexified CNNs: how far a prediction rests on the training sample."""

from eran_driver.bootstrap.estimator import CCNN
from eran_driver.bootstrap.joint import Proof

__all__ = ["CCNN", "Proof"]
