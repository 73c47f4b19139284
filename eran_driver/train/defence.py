"""The defended loss: cross-entropy under attack, mixed with an interval bound of it."""

import keras
import tensorflow as tf

from eran_driver.train.config import Defence

_GELU_LEAST_AT = -0.7517915


def cross_entropy(labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """One loss for each row."""
    return tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)


def defended_loss(
    model: keras.Model,
    images: tf.Tensor,
    labels: tf.Tensor,
    defence: Defence,
    seed: tf.Tensor,
    epochs: tf.Tensor,
) -> tf.Tensor:
    """The box grows from nothing with the `epochs` done.

    Over a full box, a fresh network's interval loss is in the thousands, and the quickest way down
    from there is to switch off every neuron.
    """
    ramp = defence.box_ramp_epochs
    share = tf.minimum(epochs / ramp, 1.0) ** 2 if ramp else 1.0
    attacked = pgd(model, images, labels, defence, seed)
    reached = iterated_fgsm(model, images, labels, defence)
    worst = worst_logits(model, images, share * tf.abs(reached - images), labels)
    attack_loss = cross_entropy(labels, model(attacked))
    return defence.pgd_weight * attack_loss + defence.box_weight * cross_entropy(labels, worst)


def pgd(
    model: keras.Model, images: tf.Tensor, labels: tf.Tensor, defence: Defence, seed: tf.Tensor
) -> tf.Tensor:
    """For each image, the most damaging of several ascents from random starts."""
    radius, steps, restarts = defence.pgd_radius, defence.pgd_steps, defence.pgd_restarts
    centres, targets = tf.tile(images, [restarts, 1]), tf.tile(labels, [restarts])
    noise = tf.random.stateless_uniform(tf.shape(centres), seed, -radius, radius)
    ends = _ascend(model, centres, targets, noise, radius, steps, 3 * radius / steps)
    losses = tf.reshape(cross_entropy(targets, model(ends)), [restarts, -1])
    count = tf.shape(images)[0]
    rows = tf.argmax(losses, output_type=tf.int32) * count + tf.range(count)
    return tf.stop_gradient(tf.gather(ends, rows))


def iterated_fgsm(
    model: keras.Model, images: tf.Tensor, labels: tf.Tensor, defence: Defence
) -> tf.Tensor:
    radius, steps = defence.box_radius, defence.box_steps
    return _ascend(model, images, labels, tf.zeros_like(images), radius, steps, radius / steps)


def _ascend(
    model: keras.Model,
    centres: tf.Tensor,
    labels: tf.Tensor,
    offsets: tf.Tensor,
    radius: float,
    steps: int,
    stride: float,
) -> tf.Tensor:
    """Signed gradient steps, kept within `radius` of the centres and within [0, 1]."""

    def project(points: tf.Tensor) -> tf.Tensor:
        near = tf.clip_by_value(points, centres - radius, centres + radius)
        return tf.clip_by_value(near, 0.0, 1.0)

    def step(points: tf.Tensor) -> list[tf.Tensor]:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(points)
            loss = cross_entropy(labels, model(points))
        return [project(points + stride * tf.sign(tape.gradient(loss, points)))]

    start = [project(centres + offsets)]
    (ends,) = tf.while_loop(lambda _: True, step, start, maximum_iterations=steps)
    return tf.stop_gradient(ends)


def worst_logits(
    model: keras.Model, centre: tf.Tensor, radius: tf.Tensor, labels: tf.Tensor
) -> tf.Tensor:
    """By interval arithmetic over a box: the label's least logit, and the others' greatest."""
    scaling, *layers = model.layers
    centre, radius = scaling(centre), radius * scaling.scale
    for layer in layers:
        centre = tf.matmul(centre, layer.kernel) + layer.bias
        radius = tf.matmul(radius, tf.abs(layer.kernel))
        low, high = centre - radius, centre + radius
        apply = layer.activation
        if apply is keras.activations.gelu:
            least = apply(tf.clip_by_value(_GELU_LEAST_AT + tf.zeros_like(low), low, high))
            low, high = least, tf.maximum(apply(low), apply(high))
        else:
            low, high = apply(low), apply(high)
        centre, radius = (high + low) / 2, (high - low) / 2
    return centre + radius * (1 - 2 * tf.one_hot(labels, centre.shape[-1]))
