"""The Keras networks of the comparison, and a trainer that compiles each of them once."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from eran_driver._tensorflow import require_tensorflow
from eran_driver.bootstrap.solver import Floats, Labels
from eran_driver.plumbing.writing import drafted

CUT = "features"
"""The name of the last convolution, whose output feeds a CCNN."""

ACTIVATIONS = ("tanh", "relu")
POOLINGS = {"average": "AveragePooling2D", "max": "MaxPooling2D"}

_PREDICTION_BATCH = 250


@dataclass(frozen=True)
class LeNet:
    """Convolutions, all but the last with 2x2 pooling, and two dense layers.

    With no convolutions, the dense layers read the CCNN's features in place of the images.
    """

    filters: tuple[int, ...]
    kernels: tuple[int, ...]
    hidden: int
    activation: str = "tanh"
    pooling: str = "average"

    def grid(self, image: tuple[int, ...]) -> tuple[int, ...]:
        """The shape of the last convolution's output. A side below 1 means too small an image."""
        if not self.filters:
            return image
        sides = image[:2]
        for kernel in self.kernels[:-1]:
            sides = tuple((side - kernel + 1) // 2 for side in sides)
        return (*(side - self.kernels[-1] + 1 for side in sides), self.filters[-1])


LENETS = {
    "paper": LeNet((32, 64, 128), (2, 2, 2), 800),
    "small": LeNet((6, 16, 120), (5, 5, 4), 84),
    "dense": LeNet((), (), 128, "relu"),
}


@dataclass(frozen=True)
class Training:
    epochs: int = 30
    batch_size: int = 128
    learning_rate: float = 5e-4


class Trainer:
    """Trains one architecture many times over. TensorFlow loads at the first real work."""

    def __init__(
        self, lenet: LeNet, training: Training, shape: tuple[int, ...], classes: int
    ) -> None:
        self.lenet, self.training, self.shape, self.classes = lenet, training, shape, classes

    def __repr__(self) -> str:
        return repr((self.lenet, self.training, self.shape, self.classes))

    @cached_property
    def model(self) -> Any:
        require_tensorflow("training a LeNet")
        import keras

        image = keras.Input(self.shape)
        flow, activation = image, self.lenet.activation
        for depth, size in enumerate(zip(self.lenet.filters, self.lenet.kernels, strict=True)):
            last = depth == len(self.lenet.filters) - 1
            flow = keras.layers.Conv2D(*size, activation=activation, name=CUT if last else None)(
                flow
            )
            if not last:
                flow = getattr(keras.layers, POOLINGS[self.lenet.pooling])(2)(flow)
        flow = keras.layers.Flatten()(flow)
        flow = keras.layers.Dense(self.lenet.hidden, activation=activation)(flow)
        return keras.Model(image, keras.layers.Dense(self.classes)(flow))

    @cached_property
    def _compiled(self) -> tuple[Any, Any, Any]:
        """A training step, a reset of Adam's state, and a forward pass."""
        model = self.model
        import tensorflow as tf

        weights = [weight.value for weight in model.trainable_weights]
        moments = [[tf.Variable(tf.zeros_like(weight)) for _ in range(2)] for weight in weights]
        images = tf.TensorSpec((None, *self.shape))

        def step(batch: Any, labels: Any, draws: Any, count: Any) -> None:
            with tf.GradientTape() as tape:
                losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, model(batch))
                loss = tf.reduce_sum(draws * losses) / tf.reduce_sum(draws)
            gradients = tape.gradient(loss, weights)
            for weight, (first, second), gradient in zip(weights, moments, gradients, strict=True):
                # The fused kernel passes over the weights once; Keras's Adam does so ten times.
                tf.raw_ops.ResourceApplyAdam(
                    var=weight.handle,
                    m=first.handle,
                    v=second.handle,
                    beta1_power=0.9**count,
                    beta2_power=0.999**count,
                    lr=self.training.learning_rate,
                    beta1=0.9,
                    beta2=0.999,
                    epsilon=1e-7,
                    grad=gradient,
                )

        def reset() -> None:
            for pair in moments:
                for moment in pair:
                    moment.assign(tf.zeros_like(moment))

        signature = [images, tf.TensorSpec((None,), tf.int64), *map(tf.TensorSpec, [(None,), ()])]
        return (
            tf.function(step, input_signature=signature, autograph=False),
            reset,
            tf.function(lambda batch: tf.nn.softmax(model(batch)), [images], autograph=False),
        )

    def fresh_weights(self, random: np.random.Generator) -> list[Floats]:
        """Glorot-uniform kernels and zero biases, as Keras would draw them."""
        drawn = []
        for shape in (tuple(weight.shape) for weight in self.model.weights):
            fans = math.prod(shape[:-2]) * sum(shape[-2:])
            limit = math.sqrt(6 / fans) if len(shape) > 1 else 0.0
            drawn.append(random.uniform(-limit, limit, shape).astype(np.float32))
        return drawn

    def train(
        self,
        weights: list[Floats],
        images: Floats,
        labels: Labels,
        random: np.random.Generator,
        draws: Labels | None = None,
    ) -> list[Floats]:
        """The weights after one phase of training that starts from `weights`.

        `draws` says how often a resample holds each image. An epoch then visits each drawn image
        once, weighted by that count, in as many steps as the whole resample would fill.
        """
        step, reset, _ = self._compiled
        self.model.set_weights(weights)
        reset()
        shares = np.ones(len(images), np.float32) if draws is None else draws.astype(np.float32)
        drawn = np.flatnonzero(shares)
        steps = min(math.ceil(len(images) / self.training.batch_size), len(drawn))
        for epoch in range(self.training.epochs):
            for count, chosen in enumerate(np.array_split(random.permutation(drawn), steps), 1):
                elapsed = np.float32(epoch * steps + count)
                step(images[chosen], labels[chosen], shares[chosen], elapsed)
        return list(self.model.get_weights())

    def predict(self, weights: list[Floats], images: Floats) -> Floats:
        """Class probabilities, [images, classes]."""
        *_, forward = self._compiled
        self.model.set_weights(weights)
        starts = range(0, len(images), _PREDICTION_BATCH)
        return np.concatenate([forward(images[at : at + _PREDICTION_BATCH]) for at in starts])

    def save(self, weights: list[Floats], path: Path) -> None:
        self.model.set_weights(weights)
        with drafted(path) as draft:
            self.model.save(draft)
