"""TensorFlow's formats: frozen graphs, checkpoints, SavedModel and Keras.

Each becomes one flat graph with its variables as constants. TensorFlow runs none of a file's
operations until all of them are known to be arithmetic.
"""

from pathlib import Path

from eran_driver._tensorflow import quiet, require_tensorflow
from eran_driver.model import Model


def load(source: object) -> Model:
    """A path, or a Keras model."""
    require_tensorflow(f"{source}: this format" if isinstance(source, Path) else "A Keras model")
    from eran_driver.loaders.tensorflow import files, keras_files, keras_models, translate

    with quiet():
        if not isinstance(source, Path):
            frozen = keras_models.freeze(source)
        elif source.is_dir():
            frozen = files.read_saved_model(source)
        elif source.name == "saved_model.pb":
            frozen = files.read_saved_model(source.parent)
        elif source.suffix.lower() == ".pb":
            frozen = files.read_graph(source)
        elif source.suffix.lower() == ".meta":
            frozen = files.read_checkpoint(source)
        else:
            frozen = keras_models.freeze(keras_files.read(source))
        return translate.translate(frozen)
