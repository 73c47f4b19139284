"""TensorFlow's formats: frozen graphs, checkpoints, SavedModel and Keras.

Each becomes one flat graph with its variables as constants. TensorFlow runs none of a file's
operations until all of them are known to be arithmetic.
"""

from pathlib import Path

from eran_driver._tensorflow import quiet, require_tensorflow
from eran_driver.loaders.choices import Choices
from eran_driver.model import Model


def load(source: object, choices: Choices) -> Model:
    """A path, or a Keras model."""
    require_tensorflow(f"{source}: this format" if isinstance(source, Path) else "A Keras model")
    from eran_driver.loaders.tensorflow import files, keras_files, keras_models, translate

    output = choices.output()
    with quiet():
        if not isinstance(source, Path):
            frozen = keras_models.freeze(source, choices)
        elif source.is_dir():
            frozen = files.read_saved_model(source, output)
        elif source.name == "saved_model.pb":
            frozen = files.read_saved_model(source.parent, output)
        elif source.suffix.lower() == ".pb":
            frozen = files.read_graph(source, output)
        elif source.suffix.lower() == ".meta":
            frozen = files.read_checkpoint(source, output)
        else:
            frozen = keras_models.freeze(keras_files.read(source), choices)
        return translate.translate(frozen, choices)
