from tests.driver.conftest import eran, folder, refused  # noqa: F401
