"""Trains one Keras network."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from eran_driver.errors import InputError
from eran_driver.train.config import Recipe
from eran_driver.train.dataset import Dataset, as_pixels
from eran_driver.train.defence import cross_entropy, defended_loss


def build(recipe: Recipe, inputs: int, classes: int) -> keras.Model:
    """Flat pixels in [0, 1] to logits."""
    seeds = keras.random.SeedGenerator(recipe.seed)
    shapes = [*((width, recipe.activation) for width in recipe.hidden), (classes, "linear")]
    dense = [
        keras.layers.Dense(
            width, activation, kernel_initializer=keras.initializers.GlorotUniform(seeds)
        )
        for width, activation in shapes
    ]
    scaling = keras.layers.Rescaling(1 / recipe.std, -recipe.mean / recipe.std)
    return keras.Sequential([keras.Input((inputs,)), scaling, *dense])


def fit(
    recipe: Recipe, data: Dataset, report: Callable[[float, float], None]
) -> list[NDArray[np.float32]]:
    """Each layer's kernel and bias, in turn.

    After every batch, `report` gets the epochs done and the mean loss of the current one.
    """
    images = data.train_images.reshape(len(data.train_images), -1)
    labels = data.train_labels.astype(np.int32)
    model = build(recipe, images.shape[1], data.classes)
    optimizer = keras.optimizers.Adam(float(recipe.learning_rate))
    optimizer.build(model.trainable_variables)

    def descend(
        pixels: tf.Tensor, targets: tf.Tensor, seed: tf.Tensor, epochs: tf.Tensor
    ) -> tf.Tensor:
        with tf.GradientTape() as tape:
            if recipe.defence is None:
                losses = cross_entropy(targets, model(pixels))
            else:
                losses = defended_loss(model, pixels, targets, recipe.defence, seed, epochs)
            loss = tf.reduce_mean(losses)
        optimizer.apply(tape.gradient(loss, model.trainable_variables))
        return loss

    step = tf.function(descend, jit_compile=True, autograph=False)
    random = np.random.default_rng(recipe.seed)
    starts = range(0, len(images), recipe.batch_size)
    for epoch in range(recipe.epochs):
        order, total = random.permutation(len(images)), 0.0
        for done, start in enumerate(starts, 1):
            rows = order[start : start + recipe.batch_size]
            seed = random.integers(2**31, size=2, dtype=np.int32)
            epochs = epoch + done / len(starts)
            total += float(step(as_pixels(images[rows]), labels[rows], seed, np.float32(epochs)))
            if not np.isfinite(total):
                raise InputError(f"training diverged in epoch {epoch + 1}; lower learning_rate")
            report(epochs, total / done)
    return list(model.get_weights())
