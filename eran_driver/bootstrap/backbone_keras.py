"""Backbones in Keras files."""

import hashlib
from pathlib import Path

import numpy as np

from eran_driver._tensorflow import require_tensorflow
from eran_driver.bootstrap.backbone import Backbone, Heads, Normalisation, no_such_layer
from eran_driver.bootstrap.solver import Floats
from eran_driver.errors import InputError
from eran_driver.loaders.limits import Unsupported

_HARMLESS_LAYERS = frozenset(
    """
    Attention AdditiveAttention MultiHeadAttention GroupQueryAttention Dot EinsumDense
    LayerNormalization GroupNormalization RMSNormalization UnitNormalization
    Conv1DTranspose Conv2DTranspose Resizing CenterCrop
    SimpleRNN GRU LSTM Bidirectional TimeDistributed
    """.split()  # noqa: SIM905
)
"""Layers that the verifier cannot analyse, but that hold no code and open no file."""


class KerasBackbone(Backbone):
    suffix = ".keras"

    def __init__(
        self, path: Path, layer: str | None, normalisation: Normalisation | None = None
    ) -> None:
        require_tensorflow(f"the backbone {path}")
        import keras

        from eran_driver.loaders.tensorflow.keras_files import read

        try:
            model = read(path, _HARMLESS_LAYERS)
        except Unsupported as error:
            raise InputError(f"{path}: {error}") from None
        if not (inputs := getattr(model, "inputs", None)):
            raise InputError(f"{path}: the model has no input; begin it with keras.Input(shape)")
        names = [each.name for each in model.layers]
        if layer is not None and layer not in names:
            raise no_such_layer(path, layer, names)
        output = model.outputs[0] if layer is None else model.get_layer(layer).output
        if len(inputs) != 1 or isinstance(output, list | tuple):
            raise InputError(f"{path}: a backbone has one input, and its layer one output")
        try:
            self._model = keras.Model(inputs[0], output)
        except ValueError:
            raise InputError(
                f"{path}: cannot be cut at {layer!r}, a model within the model; name the next layer"
            ) from None
        self.input_shape = tuple(inputs[0].shape[1:])
        if normalisation is not None:
            mean, std = map(self._per_channel, ("mean", "std"), normalisation)
            given = keras.Input(self.input_shape, name="pixels")
            steps = (1 / std).tolist(), (-mean / std).tolist()
            flow = keras.layers.Rescaling(*steps, name="pixels_normalised")(given)
            self._model = keras.Model(given, self._model(flow))

    def digest(self) -> str:
        digest = hashlib.sha256(self._model.to_json().encode())
        for weight in self._model.get_weights():
            digest.update(weight.tobytes())
        return digest.hexdigest()

    def _run(self, inputs: Floats) -> Floats:
        return np.asarray(self._model(inputs, training=False))

    def write(self, path: Path, image: tuple[int, ...], heads: Heads | None = None) -> None:
        import keras

        model, layers = self._model, keras.layers
        if heads is not None:
            flow = layers.Flatten(name="replicates_flat")(model.output)
            offset = (-heads.mean).ravel().tolist()
            flow = layers.Rescaling(1.0, offset, name="replicates_centre")(flow)
            flow = layers.Rescaling(float(heads.scale), name="replicates_scale")(flow)
            dense = layers.Dense(len(heads.bias), name="replicates")
            model = keras.Model(model.input, dense(flow))
            dense.set_weights([heads.weights.reshape(len(heads.bias), -1).T, heads.bias])
        model.save(path)
